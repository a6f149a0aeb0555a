//! Times of day, alone or with a date.

use super::*;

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
