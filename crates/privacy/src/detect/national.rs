//! National numbers whose form and check digits give them away with no cue.

use std::sync::LazyLock;

use regex::RegexSet;

type Check = fn(&[u8]) -> bool;

/// Each check is given the letters and digits alone, in capitals.
const FORMS: [(&str, Check); 7] = [
    (r"(?:\d{8}|\d\d\.\d{3}\.\d{3}|[XYZ]-?\d{7})-?[A-Z]", is_spanish_dni),
    (r"[A-Z]{6}\d\d[ABCDEHLMPRST]\d\d[A-Z]\d{3}[A-Z]", is_italian_tax_code),
    (r"\d{3}\.\d{3}\.\d{3}-\d\d", is_brazilian_cpf),
    (r"[12] \d\d \d\d \d\d \d{3} \d{3} \d\d", |nir| has_key_of_97(nir, 0)),
    // Belgium's, where those born from 2000 count a 2 before the number.
    (r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d", |number| has_key_of_97(number, 0) || has_key_of_97(number, 2_000_000_000)),
    (r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX]", is_chinese_id),
    // A British National Insurance number has no check digit. Only its spaced form is unlike an order's number.
    (r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z](?: \d\d){3} [A-D]", |_| true),
];

static SHAPES: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(FORMS.map(|(form, _)| format!("(?i-u)^{form}$"))).expect("valid patterns"));

pub(super) fn is_evident(value: &str) -> bool {
    let compact = || Vec::from_iter(value.bytes().filter(u8::is_ascii_alphanumeric).map(|c| c.to_ascii_uppercase()));
    (9..=21).contains(&value.len()) && SHAPES.matches(value).iter().any(|form| FORMS[form].1(&compact()))
}

fn number(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |number, digit| 10 * number + u64::from(digit - b'0'))
}

/// A foreigner's number starts with X, Y or Z, which stand for 0, 1 and 2.
fn is_spanish_dni(id: &[u8]) -> bool {
    let digits = Vec::from_iter(id[..8].iter().map(|c| if *c >= b'X' { c - b'X' + b'0' } else { *c }));
    b"TRWAGMYFPDXBNJZSQVHLCKE"[(number(&digits) % 23) as usize] == id[8]
}

fn is_italian_tax_code(code: &[u8]) -> bool {
    const ODD: [u8; 26] =
        [1, 0, 5, 7, 9, 13, 15, 17, 19, 21, 2, 4, 18, 20, 11, 3, 6, 8, 12, 14, 16, 10, 22, 25, 24, 23];
    let values = code[..15].iter().map(|c| c - if c.is_ascii_digit() { b'0' } else { b'A' });
    let weighed = values.enumerate().map(|(at, value)| if at % 2 == 0 { ODD[usize::from(value)] } else { value });
    weighed.map(u32::from).sum::<u32>() % 26 == u32::from(code[15] - b'A')
}

fn is_brazilian_cpf(cpf: &[u8]) -> bool {
    [9, 10].into_iter().all(|end| {
        let sum: u32 = cpf[..end].iter().rev().zip(2..).map(|(digit, weight)| u32::from(digit - b'0') * weight).sum();
        sum * 10 % 11 % 10 == u32::from(cpf[end] - b'0')
    })
}

fn has_key_of_97(digits: &[u8], added: u64) -> bool {
    let (body, key) = digits.split_at(digits.len() - 2);
    97 - (added + number(body)) % 97 == number(key)
}

/// ISO 7064, MOD 11-2.
fn is_chinese_id(id: &[u8]) -> bool {
    id.iter().fold(0, |sum, c| (2 * sum + if *c == b'X' { 10 } else { c - b'0' }) % 11) == 1
}
