use super::*;

#[test]
fn acts() {
    use Act::*;
    let cases: [(Act, &[&str]); 17] = [
        (Inform, &["thanks, it's B7", "Ada Byron", "it came broken", "can I do 5pm?", "AC-7?", "no Porto"]),
        (Request, &["hi, I want a refund", "cancel my order", "stop my subscription", "quiero cancelar mi pedido"]),
        (Question, &["do they have parking", "is it 12 digits?", "where do I find it", "are you a real person"]),
        (Agree, &["yes", "sure go ahead"]),
        (Refuse, &["no thanks", "don't cancel", "nein"]),
        (DontKnow, &["no idea", "I don’t have it with me", "keine Ahnung"]),
        (Person, &["agent", "HUMAN!!!", "this is useless get me a real person", "ik wil iemand spreken"]),
        (Cancel, &["cancel that", "cancel this please", "never mind", "I don't want this any more", "laisse tomber"]),
        (Restart, &["can we begin again", "ricominciamo da capo"]),
        (Pause, &["hold on let me check with my wife", "one sec", "só um minuto"]),
        (Repeat, &["sorry, what?", "I don't understand", "??", "wie bitte?"]),
        (Skip, &["skip this one", "I'd rather not say"]),
        (Retry, &["try again", "inténtalo de nuevo"]),
        (Help, &["help", "what can you do"]),
        (Greet, &["heyyy", "good morning :)", "bonjour"]),
        (Thank, &["thanks", "thnaks", "ok thanks", "obrigada"]),
        (Goodbye, &["thanks, bye", "no that's all thanks", "tot ziens"]),
    ];
    for (expected, texts) in cases {
        for text in texts {
            assert_eq!(act(text), Some(expected), "{text}");
        }
    }
}

#[test]
fn acts_as_people_write_them() {
    use Act::*;
    let cases: [(Act, &[&str]); 13] = [
        (Person, &["supervsor please", "not a bot", "is there a human", "can I talk to a nurse"]),
        (Person, &["you dumb machine, get me an advisor", "I need to speak to staff, my ceiling has collapsed"]),
        (Person, &["kann ich mit jemandem über meine Rechnung sprechen", "haal je leidinggevende erbij"]),
        (Cancel, &["don't bother, I'll go to the shop", "never mind I found it", "laat maar, ik doe het morgen"]),
        (Pause, &["hang on, the kettle is boiling", "aspetta che cerco la carta"]),
        (DontKnow, &["I never got a code", "I don't have one", "hab keinen code"]),
        (Goodbye, &["goodbye for now", "adiós por ahora"]),
        (Question, &["so is it done", "are dogs allowed on board", "when do you close today?", "how come"]),
        (Question, &["se admiten perros a bordo?", "sind Hunde erlaubt?", "mag ik mijn fiets meenemen?"]),
        (Request, &["actually I want to pay my fees", "I need someone to fix my boiler"]),
        (Inform, &["How about my savings?", "table for 10?", "Is 12:00 fine?"]),
        (Inform, &["Where the Crawdads Sing", "I couldn't get through to a real person"]),
        (Thank, &["ty so much"]),
    ];
    for (expected, texts) in cases {
        for text in texts {
            assert_eq!(act(text), Some(expected), "{text}");
        }
    }
}

/// Baton's own lines and buttons offer these words as the way out.
#[test]
fn suggested_words_work_in_every_language() {
    let acts = [Act::Cancel, Act::Restart, Act::Retry, Act::Person];
    let languages = [
        ["cancel", "start over", "try again", "Talk to a person"],
        ["cancelar", "empezar de nuevo", "reintentar", "Hablar con una persona"],
        ["abbrechen", "von vorn", "noch einmal versuchen", "Mit einem Menschen sprechen"],
        ["annuler", "recommencer", "réessayer", "Parler à une personne"],
        ["annulla", "ricomincia", "riprova", "Parlare con una persona"],
        ["cancelar", "recomeçar", "tentar de novo", "Falar com uma pessoa"],
        ["annuleren", "opnieuw beginnen", "opnieuw proberen", "Een medewerker spreken"],
    ];
    for texts in languages {
        for (text, expected) in texts.into_iter().zip(acts) {
            assert_eq!(act(text), Some(expected), "{text}");
            assert_eq!(act(&format!("\"{text}\".")), Some(expected), "{text} in quotes");
        }
    }
    for (yes, no) in [("Yes", "No"), ("Sí", "No"), ("Ja", "Nein"), ("Oui", "Non"), ("Sim", "Não"), ("Sì", "Nee")] {
        assert_eq!((assent(yes, CANCEL), assent(no, CANCEL)), (Assent::PlainYes, Assent::No), "{yes} {no}");
    }
}

#[test]
fn a_message_that_does_more_is_no_repair() {
    let texts = [
        "the agent who called me was rude",
        "I don't need a human",
        "I already talked to a person",
        "a table for one person",
        "send it to someone else",
        "no one came",
        "it stopped working",
        "I don't recognise this charge",
        "I don't want to cancel",
        "restart my router",
        "Hello Dolly",
        "Skip Henderson",
        "Greta",
        "I do not want an agent, just do it here",
        "only one",
        "Ty",
        "Chao",
        "cancel Netflix",
        "never mind the dessert",
        "staff discount was not applied",
        "support never replied",
        "I need a computer",
        "personne n'est venu",
    ];
    for text in texts {
        assert!(act(text).is_none_or(|act| act.is_open() || act == Act::Refuse), "{text}: {:?}", act(text));
    }
}

const CANCEL: &str = "Cancel the order order number A100";

#[test]
fn replies() {
    use Assent::*;
    let cases: [(&str, Assent, &[&str]); 16] = [
        (CANCEL, PlainYes, &["y", "1", "true", "👍🏽", "Yes, thank you very much!", "oui merci", "yesss"]),
        (CANCEL, Yes, &["cancel it", "yes, cancel", "sure, cancel order A100", "go ahead with the cancellation"]),
        (CANCEL, Yes, &["no worries, go ahead", "I can't see why not", "passt so"]),
        (CANCEL, YesAndMore, &["Yes. How long will it take?", "yes, and two pillows"]),
        (CANCEL, No, &["n", "0", "👎", "don't cancel it", "keep it", "absolutely not", "não"]),
        (CANCEL, Change, &["make it Friday instead", "no, A200"]),
        (CANCEL, Unclear, &["cancel", "thanks", "yes?", "not sure", "ok let me think", "right now I can't", "", "-1"]),
        (CANCEL, Unclear, &["yes if it's free", "yes but later", "si me lo devuelven", "I want the order"]),
        ("Shall I pay?", No, &["cancel it", "cancel"]),
        ("Shall I add insurance?", Yes, &["add it", "I want the insurance"]),
        ("Shall I add insurance?", Unclear, &["I need it on Friday"]),
        ("Is that right?", Change, &["I need it on Friday"]),
        ("Do you have a loyalty card?", Yes, &["I do", "I have"]),
        ("Do you have a loyalty card?", No, &["I do not", "I haven't"]),
        ("Cancelar el pedido", Yes, &["sí, cancélalo"]),
        ("Bestellung stornieren", No, &["nicht stornieren"]),
    ];
    for (question, expected, texts) in cases {
        for text in texts {
            assert_eq!(assent(text, question), expected, "{question} {text}");
        }
    }
}

#[test]
fn agreement_in_any_words_approves() {
    let texts = ["approved", "Nice.", "dale", "graag", "I confirm what you just said", "ok fine do it", "pode mandar"];
    for text in texts.into_iter().chain(["continue", "go ahead and cancel the order"]) {
        assert!(matches!(assent(text, CANCEL), Assent::PlainYes | Assent::Yes), "{text}");
    }
}

#[test]
fn a_yes_that_changes_something_approves_nothing() {
    let cases: [(&str, &[&str]); 8] = [
        (CANCEL, &["it is right to continue the order", "yes, go ahead with the order", "yes, Ben", "yes to the door"]),
        ("Cancelar o pedido", &["quero o pedido"]),
        ("Shall I pay?", &["I'm good thanks", "I'm ok thanks", "we're good thanks", "im fine thank you"]),
        (CANCEL, &["yes cancel A200", "yes cancel A1001", "yes cancel the orders", "yes cancel all orders"]),
        (CANCEL, &["yes, tomorrow", "yes, one", "sí, tres", "yes 🛑", "ok don't", "yes refund it", "why cancel it"]),
        ("Cancel orders A1 and A2", &["yes cancel A1"]),
        ("Move money from checking to savings", &["yes, from savings to checking"]),
        ("Send the gift recipient Daniel", &["yes send it to Daniela"]),
    ];
    for (question, texts) in cases {
        for text in texts {
            assert!(!matches!(assent(text, question), Assent::PlainYes | Assent::Yes), "{question} {text}");
        }
    }
}

#[test]
fn a_long_message_is_read_to_its_end() {
    for filler in ["yes ", "yes, ", "é", "l'", "ﷺ", "👍", "\u{301}"] {
        let text = format!("yes {} but not today", filler.repeat(8000));
        assert!(!matches!(assent(&text, &text), Assent::PlainYes | Assent::Yes), "{filler}");
        assert!(act(&text).is_none_or(Act::is_open), "{filler}");
    }
}
