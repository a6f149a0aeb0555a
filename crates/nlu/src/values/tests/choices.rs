//! A question's options.

use super::*;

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
    choose("slot", &["morning", "evening"]).reads(
        "I work mornings so after 6 => -
        I need the morning so I'm free in the evening => -
        I need the morning so I'm free later => morning
        morning, so that I am home => morning
        I want the morning so I can go out => morning",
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
fn several_options_are_read_whole_or_not_at_all() {
    choose("items", &["jacket", "boots", "hat"]).lists(
        "the jacket and the boots => jacket, boots
        jacket boots => jacket, boots
        jacket, boots, and my old hat please => jacket, boots, hat
        2 jackets and 3 hats => jacket, hat
        the jacket and the boots are torn => jacket, boots
        the jacket, not the boots => jacket
        not the jacket, the boots => boots
        not the jacket but the boots => boots
        the jacket and also the boots => jacket, boots
        jacket and jacket => jacket
        not the jacket and the boots => -
        not the jacket or the boots => -
        not the jacket, boots and hat => -
        the jacket, no, the boots => -
        the jacket is fine, the boots => -
        return all except the jacket, the boots => -
        all? => -
        I like all of them => -
        I'd like all of them => jacket, boots, hat
        the jacket, the boots are fine => -
        the jacket and I'm keeping the boots => -
        the jacket or the boots => -
        the jacket and the scarf => -
        all of them => jacket, boots, hat
        all three please => jacket, boots, hat
        all four => -
        both => -
        both the hat and the boots => hat, boots
        everything except the boots => jacket, hat
        all but the boots and the hat => jacket
        everything but the scarf => -
        not all of them => -
        I'm keeping all of them => -
        that's all => -
        all good => -",
    );
    choose("items", &["jacket", "boots"]).lists("both => jacket, boots");
    choose("prendas", &["gorro", "botas", "abrigo"]).speaking("es").lists("todo menos el gorro => botas, abrigo");
    choose("waren", &["Jacke", "Hut"]).speaking("de").lists("beide => Jacke, Hut\nalles außer Hut => Jacke");
}
