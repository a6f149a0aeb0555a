//! Counts and amounts.

use super::*;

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
fn ages_and_lengths_of_time() {
    ask("driver_age", Kind::Integer)
        .reads("34 years old => 34\n34 yrs => 34\naged 34 => 34\nshe is 5 => 5\n6 months => -");
    ask("days", Kind::Integer).reads("for 3 days => 3\n2 weeks => -\n2 weeks and 3 days => -");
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
