//! Dates.

use super::*;

#[test]
fn english_dates() {
    ask("day", Kind::Date).reads(
        "the 19th of this month => 2027-03-19
        the 5th => 2027-04-05
        the twenty-first works => 2027-03-21
        2nd of next month => 2027-04-02
        later today => 2027-03-10
        this evening => 2027-03-10
        day after tomorrow => 2027-03-12
        Wednesday next week => 2027-03-17
        next week on Friday => 2027-03-19
        last week on Monday => 2027-03-01
        this Saturday => 2027-03-13
        next Friday => 2027-03-12
        next Thursday => 2027-03-18
        Fri pls => 2027-03-12
        sat => 2027-03-13
        Tuesday 23 => 2027-03-23
        Friday the 12th => 2027-03-12
        tomorrow, March 11 => 2027-03-11
        5 March last year => 2026-03-05
        next year on May 5 => 2028-05-05
        may 5 => 2027-05-05
        Jan. 5, 2031 => 2031-01-05
        12 March 85 => 1985-03-12
        15-Jan-2031 => 2031-01-15
        on the 6th of May 2031 => 2031-05-06
        Tuesday 6 May 2031 => 2031-05-06
        2031/05/06 => 2031-05-06
        25/12 => 2027-12-25
        in 3 days => 2027-03-13
        a week from today => 2027-03-17
        two weeks ago => 2027-02-24
        Friday at 7 for 4 people => 2027-03-12
        for 2 on April 3, 4 nights => 2027-04-03
        tomorrow after 5pm => 2027-03-11
        Friday, first class => 2027-03-12
        I may come in on Monday => 2027-03-15
        I sat down and picked Monday => 2027-03-15
        no on the 14th => 2027-03-14
        not Friday, Monday => 2027-03-15
        Friday doesn't work, Monday does => 2027-03-15
        Friday, sorry, Thursday => 2027-03-11
        May 3rd, sorry, the 4th => 2027-05-04",
    );
}

#[test]
fn a_date_with_a_word_unaccounted_for_is_not_read() {
    ask("day", Kind::Date).reads(
        "a Friday in April => -
        last Friday of the month => -
        first Monday of February => -
        the 2nd Friday => -
        Monday after Christmas => -
        Easter Monday => -
        tomorrow week => -
        a week on Friday => -
        a week from tomorrow => -
        the Friday after next => -
        next next Friday => -
        Friday in two weeks => -
        every Friday => -
        nxt Friday => -
        5th Agust => -
        the 5th of Ramadan => -
        a day later than Friday => -
        before Friday => -
        Friday or later => -
        Friday but the week after => -
        next week, maybe on Friday => -
        Tuesday 24 => -
        Monday 6 May 2031 => -
        31 February 2031 => -
        03/04/2027 => -
        3-7 May => -
        3 or 7 May => -
        May 3 or 7 => -
        in 2 or 3 days => -
        in 2 weeks and 3 days => -
        today or tomorrow => -
        March 3rd, no the 4th => -
        the 5th floor => -
        my 2nd attempt => -
        the second one => -
        any day but Monday => -
        I can't do Friday => -
        Friday I really can't => -
        INV-2031-05-06 => -",
    );
}

#[test]
fn a_past_date_looks_back() {
    Question { in_the_past: true, ..ask("day", Kind::Date) }.reads(
        "Friday => 2027-03-05
        the 20th => 2027-02-20
        4 July => 2026-07-04
        last night => 2027-03-09",
    );
}

#[test]
fn cues_settle_which_of_two_dates_is_meant() {
    ask("start_date", Kind::Date).reads(
        "from the 3rd to the 7th of May => 2027-05-03
        Monday to Friday next week => 2027-03-15
        3 May to 7 May 2031 => 2031-05-03
        from the 28th to the 2nd of May => -
        until the 17th => -
        change it from the 13th to the 17th => -",
    );
    ask("check_out", Kind::Date).reads("May 3 to 7 => 2027-05-07");
    ask("return_date", Kind::Date).reads("leaving May 3rd and back on the 9th => 2027-05-09");
    ask("departure_date", Kind::Date).reads("leaving May 3rd and back on the 9th => 2027-05-03");
    ask("day", Kind::Date).reads("from the 13th to the 17th => -");
}

#[test]
fn dates_in_other_languages() {
    let date = |language| ask("day", Kind::Date).speaking(language);
    date("es-MX").reads(
        "el próximo lunes => 2027-03-15
        pasado mañana => 2027-03-12
        mañana por la mañana => 2027-03-11
        el 3 de mayo de 2031 => 2031-05-03
        el quince de abril => 2027-04-15
        el viernes de la semana que viene => 2027-03-19
        el 14 de este mes => 2027-03-14
        el dia 20 a las 5 => 2027-03-20
        hace tres días => 2027-03-07
        3/4 => 2027-04-03
        next Monday => 2027-03-15
        el último viernes de abril => -
        no puedo el lunes => -
        del 3 al 7 de mayo => -
        por la mañana => -",
    );
    date("de").reads(
        "übermorgen => 2027-03-12
        uebermorgen => 2027-03-12
        am 3. Mai => 2027-05-03
        am dritten Mai => 2027-05-03
        am 3.5. => 2027-05-03
        am 15. => 2027-03-15
        nächste Woche Freitag => 2027-03-19
        Freitagabend => 2027-03-12
        heute Morgen => 2027-03-10
        in einer Woche => 2027-03-17
        guten Morgen => -
        übernächsten Freitag => -
        Montag nach Ostern => -
        Montag geht nicht => -",
    );
    date("fr").reads(
        "le 3 mai => 2027-05-03
        le 1er avril => 2027-04-01
        après-demain => 2027-03-12
        aujourd’hui => 2027-03-10
        lundi prochain => 2027-03-15
        vendredi de la semaine prochaine => 2027-03-19
        le sept mai => 2027-05-07
        le 7 sept => 2027-09-07
        dans quinze jours => 2027-03-25
        mardi en huit => -",
    );
    date("it").reads(
        "dopodomani => 2027-03-12
        il 3 maggio => 2027-05-03
        il primo aprile => 2027-04-01
        lunedi prossimo => 2027-03-15
        venerdì della prossima settimana => 2027-03-19
        tra due giorni => 2027-03-12
        prima di venerdì => -",
    );
    date("pt-BR").reads(
        "depois de amanhã => 2027-03-12
        no sábado => 2027-03-13
        no dia 20 => 2027-03-20
        3 de maio => 2027-05-03
        na próxima segunda-feira => 2027-03-15
        sexta da semana que vem => 2027-03-19
        daqui a 3 dias => 2027-03-13
        a segunda opção => -
        não posso na sexta => -",
    );
    date("nl").reads(
        "overmorgen => 2027-03-12
        3 mei => 2027-05-03
        volgende week vrijdag => 2027-03-19
        morgenavond => 2027-03-11
        de 20e => 2027-03-20
        over twee weken => 2027-03-24
        de maandag na Pasen => -",
    );
}

#[test]
fn a_period_is_two_dates_in_order() {
    ask("check_in", Kind::Date).reads_period(
        "a room from the 3rd to the 7th of May => 2027-05-03, 2027-05-07
        May 3 until May 7 => 2027-05-03, 2027-05-07
        3-7 May, 2 adults => 2027-05-03, 2027-05-07
        May 3-7 => 2027-05-03, 2027-05-07
        3 May 6-8 => -
        in May 2-3 nights => -
        7 May 2027 to 3 May 2027 => -
        3 May or 7 May => -
        move it from 3 May to 7 May => -
        3 May, I go to work on 7 May => -",
    );
    ask("check_in", Kind::Date).reads("from 8 March to 15 March => -");
}

#[test]
fn a_bare_day_ends_a_period_after_its_start() {
    let question = Question { period_start: "2027-06-10".parse().ok(), ..ask("check_out", Kind::Date) };
    question.reads("the 13th => 2027-06-13\nthe 2nd => 2027-07-02\nSunday => 2027-06-13\n14 June => 2027-06-14");
}

#[test]
fn a_date_that_is_only_a_landmark_is_not_read() {
    ask("day", Kind::Date).reads("the wedding is on 20 March so we come the day before => -");
}
