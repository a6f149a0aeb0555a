use serde_json::json;

use super::*;

/// A text with each value written as `«kind:value»`.
fn marked(text: &str, found: Vec<Found>) -> String {
    let mut marked = text.to_owned();
    for Found { kind, range, .. } in found.into_iter().rev() {
        marked.replace_range(range.clone(), &format!("«{kind}:{}»", &text[range]));
    }
    marked
}

fn unmarked(marked: &str) -> String {
    pattern("«[a-z_]+:|»").replace_all(marked, "").into()
}

#[track_caller]
fn check(cases: &[&str]) {
    check_answers(&Vec::from_iter(cases.iter().map(|case| ("", "", *case))));
}

#[track_caller]
fn check_answers(cases: &[(&str, &str, &str)]) {
    let wrong = Vec::from_iter(cases.iter().filter_map(|(field, question, expected)| {
        let text = unmarked(expected);
        let got = marked(&text, Detector::default().find_answer(&text, field, question));
        (got != *expected).then(|| format!("expected {expected}\n     got {got}"))
    }));
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

const PEOPLE: &[&str] = &[
    "I'm «name:Jane Doe», «address:12 Elm Street», born «birth_date:3 May 1980»",
    "my name is «name:chidi okafor» and i need a refund",
    "THIS IS «name:MARIA GONZALEZ», WHERE IS MY ORDER",
    "Please tell Dr. «name:Anne-Marie van der Berg» that I am late",
    "Thanks, «name:Priya»! Your order has shipped.",
    "Is «name:Tom Baker»'s parcel in Leeds?",
    "Ship it to «address:Flat 3, 221B Baker Street», London NW1 6XE",
    "i moved to «address:4410 n maple ave apt 12», springfield",
    "Me llamo «name:Lucía Fernández» y vivo en «address:Calle Mayor 5», Madrid",
    "Ich heiße «name:Jürgen Weiß» und wohne in der «address:Goethestraße 14», 10115 Berlin",
    "Je m'appelle «name:Élodie Marchand», j'habite au «address:8 rue de la Paix» à Lyon",
    "Mi chiamo «name:Giulia Bianchi» e abito in «address:Via Garibaldi 22»",
    "Meu nome é «name:João Pereira» e moro na «address:Rua das Flores, 120»",
    "Ik ben «name:Sanne de Vries» en ik woon op «address:Keizersgracht 62»",
];

#[test]
fn names_and_addresses() {
    check(PEOPLE);
}

const IDENTIFIERS: &[&str] = &[
    "nací el «birth_date:3 de mayo de 1980»",
    "ich wohne in der «address:hauptstraße 5», 10115 berlin",
    "«address:Goethestr. 12a», 80331 München",
    "I'm «name:Will Smith»",
    "DOB: «birth_date:03/05/1980»",
    "I was born in Leeds on «birth_date:May 3rd, 1980».",
    "«birth_date:1980-05-03» is my birthday",
    "Nací el «birth_date:3 de mayo de 1980»",
    "geboren am «birth_date:3. März 1980»",
    "née le «birth_date:1er août 1975»",
    "data di nascita «birth_date:03.05.80»",
    "My passport number is «national_id:533380006».",
    "passport no. «national_id:C01X00T47», issued in 2021",
    "tax ID «national_id:12-3456789»",
    "Mijn BSN is «national_id:111222333»",
    "Steuer-ID: «national_id:86 095 742 719»",
    "it is «national_id:12345678Z» or «national_id:X1234567L», not 12345678A",
    "ecco «national_id:RSSMRA85T10A562S»",
    "segue «national_id:529.982.247-25»",
    "voici «national_id:2 55 08 14 168 025 38»",
    "here: «national_id:85.07.30-033.28» and «national_id:AB 12 34 56 C»",
    "routing number «bank_account:021000021», account number «bank_account:000123456789»",
    "sort code «bank_account:20-00-00» account «bank_account:55779911»",
    "Meine Kontonummer lautet «bank_account:0532013000»",
    "I want a refund, my access code is «code:482913»",
    "the code you sent me is «code:482 913»",
    "«code:482913» is your verification code",
    "Mi código de verificación es «code:4829»",
    "Mijn wachtwoord is «credential:Tulp3n!»",
    "card «card:581234567898», or «card:4111 1111 1111 1111», or «card:501800000009»",
    "I called about it, ring me on «phone:4155550132»",
    "my social is «ssn:536228174»",
];

#[test]
fn dates_numbers_and_codes() {
    check(IDENTIFIERS);
}

#[test]
fn look_alikes_stay_plain() {
    check(&[
        "Thanks! Your order has shipped.",
        "Handing you over to Billing_Agent. Status: IN_TRANSIT",
        "Hello [[pii:name:1]] [[pii:name:2]], it goes to [[pii:address:1]].",
        r#"{"status": "Shipped", "carrier": "FedEx", "city": "Austin", "code": 4001}"#,
        "## Order Summary\n- **Item:** Sony Bravia 55\n- **Total:** $1,204.50",
        "Will you mark my bill as paid in May?",
        "I bought a Samsung Galaxy and Nike Air Max from Amazon",
        "a flight from Paris to San Diego on 3 April 2031",
        "I live in Manchester, M1 4BT",
        "see johnson_report.pdf and maria.png",
        "581234567898",
        "tracking number 4001234567891",
        "I called about item number 012-345-6789",
        "pi is 3.14159265358979, and the account has 1234567.89",
        "error code 500123, promo code 123456, zip code 94107, código postal 28013",
        "my confirmation code is 482913",
        "my passport expires on 12/03/2031",
        "a birthday dinner on 3 May 2031",
        "order 12345678Z",
        "it is a 10 minute drive",
        "<img src=x onerror=alert(1)>",
        "Vielen Dank! Ihre Bestellung ist unterwegs.",
    ]);
}

#[test]
fn values_that_touch_unspaced_text() {
    check(&[
        "请发到«email:ana@example.org»谢谢",
        "제 이메일은 «email:ana@example.org»입니다",
        "«email:田中@example.jp»です",
        "口座は«iban:DE89370400440532013000»です",
        "地址«ip:2001:db8::8a2e:370:7334»坏了，«ip:203.0.113.9»也是",
        "カードは«card:4111111111111111»です",
        "我的电话是«phone:13800138000»谢谢",
        "번호는«ssn:536-22-8174»입니다",
        "验证码是«code:482913»请查收",
        "パスワードは«credential:hunter2»です。",
        "私は«name:John Smith»です。住所は«address:12 Elm Street»です",
        "这是«national_id:11010519491231002X»请核对",
        "生年月日は«birth_date:1980年5月3日»です",
        "계좌번호는 «bank_account:110123456789»입니다",
    ]);
}

#[test]
fn the_question_says_what_an_answer_is() {
    check_answers(&[
        ("", "What is your surname?", "«name:okafor»"),
        ("last_name", "", "«name:baker»"),
        ("name", "Who am I speaking to?", "Mrs «name:Hope»"),
        ("", "Wie ist Ihr Nachname?", "«name:koch»"),
        ("name", "What is your name?", "«name:王伟»"),
        ("name", "What is your name?", "why do you need it?"),
        ("name", "What is your name?", "cancel"),
        ("dob", "", "«birth_date:3 May 1980»"),
        ("travel_date", "When do you leave?", "3 May 2031"),
        ("", "What is the code we sent?", "«code:482913»"),
        ("code", "What is the discount code?", "482913"),
        ("passport", "", "it's «national_id:X1234567»"),
        ("new_address", "Where to?", "«address:7 Kestrel Rise», Exeter"),
        ("destination", "Where to?", "Jordan"),
        ("destination", "", "Jordan"),
        ("destination", "Where to?", "Rome. My name is «name:Jane Doe»"),
        ("tracking_number", "", "400123456789"),
        ("order_id", "Which order? I can call you back.", "012-345-6789"),
        ("order_id", "Which order?", "no idea, I'm «name:Jane Doe», call «phone:415-555-0132»"),
        ("dispute", "What happened?", "someone I do not know has been using «ssn:536-22-8174» since May"),
        ("recipient", "Who is the item for?", "«name:Jane Doe»"),
        ("product_name", "", "Jane Austen mug from «email:ann@example.org»"),
        ("amount", "How much shall I move to the account?", "1000000"),
    ]);
}

#[test]
fn keys_say_what_their_values_are() {
    use KeyHint::*;
    let cases = [
        ("", "first_name", json!("Will"), Kind("name")),
        ("", "customerName", json!("hope"), Kind("name")),
        ("", "nombre_cliente", json!("Paz"), Kind("name")),
        ("passengers", "name", json!("Sky"), Kind("name")),
        ("", "name", json!("Jane Doe"), Kind("name")),
        ("", "name", json!("Wireless Mouse"), Unknown),
        ("items", "name", json!("Jane Austen"), NotPersonal),
        ("customer", "product_name", json!("Billy"), NotPersonal),
        ("", "file_name", json!("Jane Doe.pdf"), NotPersonal),
        ("", "street", json!("Elm"), Kind("address")),
        ("", "address_line1", json!("The Old Mill"), Kind("address")),
        ("address", "line1", json!("1 The Green"), Kind("address")),
        ("", "email_address", json!("ann@example.org"), Unknown),
        ("", "dob", json!("1980-05-03"), Kind("birth_date")),
        ("", "place_of_birth", json!("Leeds"), Unknown),
        ("", "passport_no", json!("X1234567"), Kind("national_id")),
        ("", "taxId", json!(123456789), Kind("national_id")),
        ("", "iban", json!("DE00 1234 5678"), Kind("iban")),
        ("", "routing_number", json!("021000021"), Kind("bank_account")),
        ("", "otp", json!(482913), Kind("code")),
        ("", "userPassword", json!("x"), Kind("credential")),
        ("", "homephone", json!("4155550132"), Kind("phone")),
        ("", "tracking_number", json!("581234567898"), NotPersonal),
        ("shipments", "tracking_id", json!(["581234567898"]), NotPersonal),
        ("orders", "id", json!(4155550132_u64), NotPersonal),
        ("", "sku", json!("012-345-6789"), NotPersonal),
        ("", "ticket", json!("Jane Doe cannot log in"), Unknown),
        ("", "message", json!("call 4155550132"), Unknown),
        ("", "order", json!({"name": "Jane Doe"}), Unknown),
    ];
    for (parent, key, value, expected) in cases {
        assert_eq!(Detector::default().kind_of_key(parent, key, &value), expected, "{parent}.{key}");
    }
}

#[test]
fn an_allowed_kind_stays_plain_and_a_credential_never_does() {
    let text = "I'm Jane Doe, ann@example.org, my PIN is 482913";
    let kinds = |found: Vec<Found>| Vec::from_iter(found.into_iter().map(|found| found.kind));
    let detector = Detector::default().allowing(vec!["name".into(), "email".into(), "credential".into()]);
    assert_eq!(kinds(detector.find(text)), ["credential"]);
    assert_eq!(kinds(detector.find_all(text)), ["email", "credential"]);
    assert_eq!(detector.kind_of_key("", "surname", &json!("Doe")), KeyHint::Unknown);
    assert_eq!(kinds(Detector::new(false, Vec::new()).find(text)), ["credential"]);
}

#[test]
fn later_words_do_not_change_what_is_protected() {
    let text = unmarked(&[PEOPLE, IDENTIFIERS].concat().join(" "));
    let ends = Vec::from_iter(text.match_indices(' ').map(|(at, _)| at));
    let protected = |text: &str, until: usize| {
        let found = Detector::default().find(text).into_iter().filter(|found| found.range.start < until);
        Vec::from_iter(found.map(|found| found.range.start..found.range.end.min(until)))
    };
    for (settled, read) in ends.iter().zip(&ends[CONTEXT_WORDS..]) {
        let is_in_number = text[..*read].ends_with(char::is_numeric);
        assert!(
            is_in_number || protected(&text[..*read], *settled) == protected(&text, *settled),
            "{}",
            &text[..*read]
        );
    }
}

#[test]
fn a_value_never_holds_the_bars_of_a_table() {
    let text = "| Post | $4.00 | 3 |\n| Courier | 9 |";
    let over_cells = vec![Found::new("address", 10..text.len() - 2)];
    assert_eq!(
        marked(text, people::yielding_to(&[], text, over_cells)),
        "| Post | $«address:4.00» | «address:3» |\n| «address:Courier» | «address:9» |"
    );
}
