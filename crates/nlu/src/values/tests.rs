//! Replies and what is read from them. A row is "reply => value", with "-" where nothing may be stored.
//! Today is Wednesday 10 March 2027.

use super::*;

const TIME: Kind = Kind::Time { as_typed: false };
const TYPED_TIME: Kind = Kind::Time { as_typed: true };

struct Question {
    kind: Kind,
    cues: Cues,
    options: Vec<(String, Vec<String>)>,
    language: Option<&'static str>,
    in_the_past: bool,
}

fn ask(field: &str, kind: Kind) -> Question {
    Question { kind, cues: Cues::of(field), options: Vec::new(), language: None, in_the_past: false }
}

fn choose(field: &str, options: &[&str]) -> Question {
    let options = options.iter().map(|option| (option.to_string(), vec![option.to_string()])).collect();
    Question { options, ..ask(field, Kind::Choice) }
}

impl Question {
    fn speaking(self, language: &'static str) -> Question {
        Question { language: Some(language), ..self }
    }

    fn wanted(&self) -> Wanted<'_> {
        let Question { kind, ref cues, ref options, in_the_past, .. } = *self;
        Wanted { kind, cues, options, unit: None, in_the_past, needs_year: false, pattern: None }
    }

    fn locale(&self) -> Locale<'_> {
        Locale { now: "2027-03-10T15:00:00Z".parse().unwrap(), timezone: None, language: self.language }
    }

    #[track_caller]
    fn reads(&self, rows: &str) {
        self.check(rows, |message| match message.answer(&self.wanted(), &self.locale(), &[]) {
            Reading::Value(found) => Some(found),
            _ => None,
        });
    }

    #[track_caller]
    fn finds_unasked(&self, rows: &str) {
        self.check(rows, |message| message.evident(&self.wanted(), &self.locale(), &[], false));
    }

    #[track_caller]
    fn check(&self, rows: &str, read: impl Fn(&Message) -> Option<Found>) {
        let mut misread = Vec::new();
        for row in rows.lines().map(str::trim).filter(|row| !row.is_empty()) {
            let (reply, expected) = row.split_once(" => ").unwrap();
            let value =
                read(&Message::new(reply)).map_or("-".into(), |found| found.value.to_string().replace("\\\"", "'"));
            if value.trim_matches('"') != expected {
                misread.push(format!("{row}, but read {value}"));
            }
        }
        assert!(misread.is_empty(), "{}", misread.join("\n"));
    }
}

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
fn english_times() {
    ask("time", TIME).reads(
        r#"half past 3 in the afternoon => 15:30
        afternoon 2:30 => 14:30
        5 o"clock in the evening => 17:00
        quarter to 12 in the morning => 11:45
        quarter to 1 pm => 12:45
        ten to five in the afternoon => 16:50
        twenty past six pm => 18:20
        six thirty pm => 18:30
        seven oh five am => 07:05
        noon => 12:00
        12 noon => 12:00
        quarter to noon => 11:45
        midnight => 00:00
        12am => 00:00
        1830 => 18:30
        18h30 => 18:30
        730pm => 19:30
        3.30 p.m. => 15:30
        09:15 => 09:15
        10:30 => 10:30
        at 8 tonight => 20:00
        tomorrow evening at 8 => 20:00
        at 8 tomorrow morning => 08:00
        a table for 2 at 7pm on May 6 => 19:00
        May 6 11 am => 11:00
        5pm, sorry, 6pm => 18:00
        at 3 => -
        3:30 => -
        quarter to 12 => -
        evenings suit me best so say 10:30 => -
        after 5pm => -
        5pm or later => -
        3pm EST => -
        3pm Lisbon time => -
        10:30 in the evning => -
        2-4pm => -
        2 to 4pm => -
        between 2 and 4 pm => -
        7pm or 8 => -
        25:00 => -
        15:00 am => -
        in 2h => -
        May 6 in the evening => -
        anything but 9am => -"#,
    );
    ask("end_time", TIME).reads("from 9am to 5pm => 17:00");
}

#[test]
fn a_time_as_typed_is_its_own_words() {
    ask("time", TYPED_TIME).reads(
        "make it a quarter past 9 in the morning then => quarter past 9 in the morning
        we could do evening 8:15 => evening 8:15
        7 => 7
        at 7 please => 7
        around 7ish => 7
        two of us at 7 pm => 7 pm
        8 tonight => 8 tonight
        after 5pm => after 5pm
        between 2 and 4 => between 2 and 4
        in the morning => morning
        asap => asap
        good morning => -
        I want to cancel now => -
        we are 4 => -
        3 of us eat no meat => -
        I have two dogs => -
        at least 4 stars => -
        7 or 8 => -",
    );
}

#[test]
fn times_in_other_languages() {
    let time = |language| ask("time", TIME).speaking(language);
    time("es").reads(
        "a las cinco y media de la tarde => 17:30
        a las ocho menos cuarto de la mañana => 07:45
        a la una y diez de la tarde => 13:10
        mañana a las 17 => 17:00
        a las cinco y media => -",
    );
    time("de").reads(
        "halb acht abends => 19:30
        morgens um viertel vor neun => 08:45
        fünf vor halb acht abends => 19:25
        um 18 Uhr 30 => 18:30
        18.30 Uhr => 18:30
        9:30 Uhr => 09:30
        heute Abend um 8 => 20:00
        morgen um 8 => -
        um 8 am Montag => -
        nach 18 Uhr => -",
    );
    time("fr").reads(
        "à 9h => 09:00
        vers 18 h 30 => 18:30
        huit heures et demie du soir => 20:30
        sept heures moins le quart du matin => 06:45
        midi et quart => 12:15
        dans 14 heures => -",
    );
    time("it").reads(
        "alle sette e mezza di sera => 19:30
        stasera alle otto meno un quarto => 19:45
        alle 18 => 18:00",
    );
    time("pt").reads(
        "às três e meia da tarde => 15:30
        quinze para as oito da noite => 19:45
        meio-dia e meia => 12:30
        às 14h => 14:00",
    );
    time("nl").reads(
        "half acht 's avonds => 19:30
        vanmiddag om kwart over drie => 15:15
        tien voor half negen 's ochtends => 08:20
        om 14.00 uur => 14:00",
    );
    ask("time", TYPED_TIME).speaking("de").reads("gern um halb acht => halb acht");
}

#[test]
fn a_date_with_its_time() {
    ask("time", Kind::DateTime).reads(
        "6 May 2031 in the evening at 8:30 => 2031-05-06T20:30:00Z
        6 May 2031 at 3.30pm => 2031-05-06T15:30:00Z
        6 May 2031 at three pm => 2031-05-06T15:00:00Z
        2031-05-06 14:00 => 2031-05-06T14:00:00Z
        2031-05-06T14:00 => 2031-05-06T14:00:00Z
        2031-05-06T14:00:00-05:00 => 2031-05-06T14:00:00-05:00
        quarter past 6 tomorrow evening => 2027-03-11T18:15:00Z
        tonight at 8 => 2027-03-10T20:00:00Z
        Friday at 2pm, sorry, Monday at 3pm => 2027-03-15T15:00:00Z
        6 May 2031 at 9 => -
        6 May 2031 2-4pm => -
        6 May 2031 3pm EST => -
        Friday at midnight => -
        Friday at 2pm or 3pm => -",
    );
}

#[test]
fn a_count_is_no_time_date_price_age_or_rating() {
    ask("people", Kind::Integer).reads(
        "at 9:15am, and we'll be 6 => 6
        5 at 7 => 5
        for 2 tonight => 2
        for 2 tomorrow evening => 2
        for 2 on May 6 => 2
        Friday, 4 people => 4
        one ticket, on the 9th of June => 1
        4, in 3 days => 4
        3 seats at $20 => 3
        2, somewhere with 4 stars => 2
        one table for nine => 9
        book one for 4 people => 4
        2 one-way tickets => 2
        3 people and I need a ramp => 3
        2 adults and 3 kids, 5 in total => 5
        just me => 1
        just me and my wife => -
        me and my wife => -
        me plus 3 => -
        3 plus me => -
        with 3 friends => -
        2 adults and a child => -
        2 adults and 2 children => -
        4 people and 2 kids => -
        3 or 4 people => -
        3-4 people => -
        4 people, maybe 5 => -
        at 7 => -
        May 6 => -
        my son is 5 years old => -
        I have one question => -
        I have one concern => -
        can I talk to a person => -",
    );
    ask("number_of_beds", Kind::Integer).reads(
        "2 baths and 3 beds => 3
        a 2-bedroom flat with one bathroom => 2
        2 bathrooms => -
        just me => -",
    );
    ask("children", Kind::Integer).reads("2 adults and 3 children => 3");
    ask("adults", Kind::Integer).reads("2 adults and 3 children => 2");
    ask("days", Kind::Integer).reads("3 days ago => 3\n2 weeks => -");
    ask("age", Kind::Integer).reads("I'm 34 years old => 34\nI'm 34 and have 2 kids => 34");
    ask("budget", Kind::Integer).reads("$500 => 500\n$500 for 2 => -");
    ask("quantity", Kind::Integer).reads("3 shirts at $20 => 3\n3 shirts, size 10 => 3");
    ask("count", Kind::Integer).reads(
        "3 hundred => 300
        a dozen => 12
        57cm => 57
        １２ => 12
        3, no wait, 4 => 4
        I want 3 => 3
        that one => -
        2.5 => -",
    );
}

#[test]
fn amounts() {
    ask("price", Kind::Currency).reads(
        "$42.50 => 42.5
        it's forty-two dollars => 42
        12 euros 50 => 12.5
        5 dollars and 20 cents => 5.2
        50 cents => 0.5
        1.234,50 € => 1234.5
        $1,234.50 => 1234.5
        1 200 000 => 1200000
        USD40 => 40
        -$5 => -5
        $.75 => 0.75
        two grand => 2000
        1.1k => 1100
        5 dollars and a half => -
        two and a half thousand => 2500
        a hundred and five => 105
        two point five => 2.5
        40 thanks => 40
        $30 for 2 tickets on May 6 => 30
        twelve fifty => -
        half of the $80 => -
        half a million => -
        hundreds of dollars => -
        maybe 20 or $30 => -
        I bought 2 tickets => -
        order A100 => -",
    );
    ask("price", Kind::Figure { money: true })
        .reads("it was $42.50 I think => $42.50\nabout a hundred bucks => a hundred bucks");
}

#[test]
fn numbers_in_other_languages() {
    let rows = [
        (
            "es",
            "una mesa para cuatro a las 9 => 4\nuna persona => 1\nveintidos => 22\nmi mujer y 2 niños => -",
            "treinta y cinco euros con 50 => 35.5",
        ),
        (
            "de",
            "fuenf Personen am 3. Mai => 5\nzu dritt => 3\neinen Moment => -",
            "zweihundertdreiundvierzig Euro => 243\n1.200 => 1200",
        ),
        (
            "fr",
            "nous serons sept à 20h => 7\nune table pour deux => 2",
            "quatre-vingt-dix-sept euros => 97\ndeux cents euros => 200\n12€50 => 12.5",
        ),
        ("it", "siamo in sei => 6\nun tavolo per due alle otto => 2", "duemila euro => 2000\nventitré euro => 23"),
        ("pt", "duas pessoas no dia 5 => 2\numa => 1", "R$ 1.200,50 => 1200.5\ncento e vinte reais => 120"),
        ("nl", "een tafel voor vier => 4\ntwo people => 2", "tweeëntwintig euro => 22\ndrieentwintig euro => 23"),
    ];
    for (language, counts, amounts) in rows {
        ask("people", Kind::Integer).speaking(language).reads(counts);
        ask("price", Kind::Currency).speaking(language).reads(amounts);
    }
}

#[test]
fn a_number_picks_an_option_by_value() {
    choose("seats", &["2", "4", "6", "8"])
        .reads("two => 2\nfour please => 4\n3 => -\nthe third one => 6\non May 2 => -");
    choose("terminal", &["Terminal 2", "Terminal 3", "Terminal 4"])
        .reads("3 => Terminal 3\nterminal two => Terminal 2\n1 => -\nthe second => -");
    choose("term", &["3 months", "6 months", "12 months"])
        .reads("three => 3 months\n6 month => 6 months\n3 weeks => -\n2 => -");
    choose("tier", &["1", "2", "3"]).reads("the second one => 2\nthe cheap one => -");
}

#[test]
fn options_by_their_words() {
    choose("account", &["checking", "savings"]).reads(
        "my saving account => savings
        chekcing => checking
        check the savings => savings
        check that again => -
        checking or savngs => -
        from checking to savings => -",
    );
    choose("source_account", &["checking", "savings"]).reads("from checking to savings => checking");
    choose("target_account", &["checking", "savings"]).reads("from my checking to my savings => savings");
    choose("speed", &["standard", "next_day", "express delivery"])
        .reads("next day please => next_day\nstandard delivery => standard");
    choose("kind", &["Dentist", "Sports Physician", "Eye Surgeon"]).reads(
        "dentists => Dentist
        I need a physician => Sports Physician
        not a dentist, a surgeon => Eye Surgeon
        a heart surgeon => -
        not a surgeon => -
        a dentist or a surgeon => -",
    );
    choose("size", &["large", "XL"]).reads("extra large => -\n2XL => -");
    choose("outcome", &["exchange", "no refund"]).reads("a refund => -");
    choose("color", &["rojo", "negro"])
        .speaking("es")
        .reads("la roja => rojo\nno quiero el negro => -\nsin el rojo => -");
}

#[test]
fn options_by_their_place() {
    let colours = || choose("colour", &["red", "green", "blue"]);
    colours().reads(
        "the second one => green
        I'll take option 3, thanks => blue
        2 => green
        one => red
        the last one => blue
        the fourth => -
        not the first => -
        give me a second => -
        I have 2 => -",
    );
    let rows = [
        ("es", "la segunda => green\nel segundo, por favor => green\nla última => blue\nun segundo => -"),
        ("de", "der zweite => green\nich nehme die letzte => blue"),
        ("fr", "la deuxieme => green\nle premier => red"),
        ("it", "il secondo => green\nla prima => red"),
        ("pt", "a segunda opção => green\no terceiro => blue"),
        ("nl", "de tweede => green\ndoe maar de eerste => red"),
    ];
    for (language, rows) in rows {
        colours().speaking(language).reads(rows);
    }
}

#[test]
fn a_field_that_was_not_asked_takes_only_what_shows_its_kind() {
    ask("day", Kind::Date).finds_unasked(
        "book me in for tomorrow => 2027-03-11
        I fly on the 20th => 2027-03-20
        how are you today => -
        I'll take the 2nd => -
        today or tomorrow => -",
    );
    ask("time", TIME).finds_unasked("a table at 7pm => 19:00\n1830 => -");
    choose("kind", &["Dentist", "Eye Surgeon"]).finds_unasked("a dentist => Dentist\na surgeon => -");
}

#[test]
fn a_string_field_asks_for_a_time_of_day_or_for_something_else() {
    let cases = [
        ("pickup_time", "When shall we come?", true),
        ("slot", "What time suits you?", true),
        ("hora", "¿Cuándo?", true),
        ("delivery_time_estimate", "What were you told?", false),
        ("cooking_time", "And the cooking?", false),
        ("time", "How long did it take?", false),
        ("tries", "How many times did you try?", false),
        ("zone", "What time zone are you in?", false),
        ("time", "What date and time?", false),
    ];
    for (name, prompt, is_a_time) in cases {
        assert_eq!(kind_asked_by(name, prompt) == TYPED_TIME, is_a_time, "{name}: {prompt}");
    }
}
