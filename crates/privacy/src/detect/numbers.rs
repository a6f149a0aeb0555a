//! Cards, social security numbers and phones: runs of digits, told apart by shape, checksum and cue.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::cues::{self, Lead, OF_NUMBERS};
use super::{Found, pattern};

static RUN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[+＋]?\(?\+?\d+(?:(?:[\p{Zs}\t]{1,2}| ?\r?\n|[-‐‑–－./]| - |\) ?-?| ?\()\d+)*"));
static GROUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d+"));
static EXTENSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?i) ?(?:x|ext\.? ?)[0-9]{1,6}"));
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?:19|20)\d\d[-./][01]?\d[-./][0-3]?\d|[0-3]?\d[-./][0-3]?\d[-./](?:19|20)\d\d|(?:19|20)\d\d ?[-–/] ?(?:19|20)\d\d)(?: \d{1,4})?$",
    )
});
/// An expiry date and a security code, as they follow a card.
static CARD_CODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[, ]+[01]?[0-9]/(?:20)?[0-9]{2}[, ]+([0-9]{3,4})(?:$|[.,]? ?[^0-9 ]|[.,])"));
static AMOUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\d+(?:[ .]\d{3})*\.\d\d$"));
static MONEY_AFTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?i)(?:,\d| ?(?:[$€£¥%]|(?:dollars?|euros?|pounds?|usd|eur|gbp)\b))"));
static NORTH_AMERICAN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:(?:00)?1[-. ]?)?(?:\(\d{3}\) ?-?|\d{3}[-–. ])\d{3}[-–. ]?\d{4}$"));
static SSN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\d{3}[-‑– ]\d{2}[-‑– ]\d{4}$"));
static PHONE_CUE_AFTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?i-u)[ -]?\(?(?:office|fax|mobile|cell|home|work|is my (?:phone|number|mobile|cell))\b")
});

#[derive(Clone, Copy, PartialEq)]
enum Cue {
    Card,
    Ssn,
    Phone,
    /// Names a number that is not protected, such as an order's.
    Other,
    None,
}

impl Cue {
    fn of(cue: cues::Cue) -> Cue {
        match cue {
            cues::Cue::Card => Cue::Card,
            cues::Cue::Ssn => Cue::Ssn,
            cues::Cue::Phone | cues::Cue::Calling => Cue::Phone,
            _ => Cue::Other,
        }
    }

    /// The nearest word before a number that says what it is.
    fn before(text: &str, start: usize) -> Option<Cue> {
        let lead = Lead::of(text, start, &OF_NUMBERS)?;
        let vouches = match lead.cue {
            _ if Cue::of(lead.cue) != Cue::Other => true,
            cues::Cue::Record | cues::Cue::AnyId | cues::Cue::BankAccount => lead.is_within(3),
            _ => lead.introduces(),
        };
        vouches.then_some(Cue::of(lead.cue))
    }
}

pub(super) fn is_date(run: &str) -> bool {
    run.len() >= 8 && DATE.is_match(run)
}

pub(super) fn is_money(run: &str, rest: &str) -> bool {
    AMOUNT.is_match(run) || MONEY_AFTER.is_match(rest)
}

fn digit(c: char) -> Option<u32> {
    const ZEROS: [u32; 5] = ['0' as u32, '０' as u32, '٠' as u32, '۰' as u32, '०' as u32];
    ZEROS.iter().find_map(|zero| u32::from(c).checked_sub(*zero).filter(|digit| *digit < 10))
}

pub fn passes_luhn(digits: &[u32]) -> bool {
    let weigh = |(index, digit): (usize, &u32)| if index % 2 == 1 { digit * 2 / 10 + digit * 2 % 10 } else { *digit };
    digits.iter().rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
}

/// `asked` is the cue from the question, which applies to a number with no cue beside it.
pub(super) fn find(text: &str, asked: Option<cues::Cue>, found: &mut Vec<Found>) {
    const FEWEST_DIGITS: usize = 7;
    if text.chars().filter_map(digit).nth(FEWEST_DIGITS - 1).is_none() {
        return;
    }
    for run in RUN.find_iter(text).filter(|run| run.len() >= FEWEST_DIGITS) {
        let (lead, rest) = (&text[..run.start()], &text[run.end()..]);
        let groups: Vec<Range<usize>> =
            GROUP.find_iter(run.as_str()).map(|group| run.start() + group.start()..run.start() + group.end()).collect();
        // As in AC-1234567, $1234567 or #1234567.
        let joined = |c: char| c.is_ascii_alphanumeric() || "$€£¥#_".contains(c);
        let in_identifier = lead.strip_suffix(['-', '/']).unwrap_or(lead).ends_with(joined);
        let count = run.as_str().chars().filter_map(digit).count();
        if count < FEWEST_DIGITS || (in_identifier && count < 13 && !run.as_str().starts_with(['+', '('])) {
            continue;
        }
        let cue = Cue::before(text, run.start()).or(asked.map(Cue::of)).unwrap_or(Cue::None);
        let before = found.len();
        if !run.as_str().starts_with('+') {
            cards(text, &groups, if in_identifier && cue != Cue::Card { Cue::Other } else { cue }, found);
        }
        let extension = EXTENSION.find(rest).map_or(0, |extension| extension.end());
        if found.len() > before
            || (extension == 0 && rest.starts_with(|c: char| c.is_ascii_alphabetic()))
            || MONEY_AFTER.is_match(rest)
        {
            continue;
        }
        let cue = if cue == Cue::None && PHONE_CUE_AFTER.is_match(rest) { Cue::Phone } else { cue };
        let unclosed = run.as_str().starts_with('(') && !run.as_str().contains(')');
        let whole = run.start() + usize::from(unclosed)..run.end();
        match kind_of(&text[whole.clone()], count, groups.len(), cue) {
            Some(kind) => found.push(Found::new(kind, whole.start..whole.end + extension)),
            // Two numbers in a row, or one beside a date, read as a single run.
            None if cue != Cue::Other => found.extend(groups.windows(3).filter_map(|three| {
                let range = three[0].start..three[2].end;
                let part = &text[range.clone()];
                let stands_alone =
                    !text[..range.start].ends_with(['-', '.']) && !text[range.end..run.end()].starts_with(['-', '.']);
                let kind =
                    if SSN.is_match(part) { Some("ssn") } else { NORTH_AMERICAN.is_match(part).then_some("phone") };
                kind.filter(|_| stands_alone && !part.contains(' ')).map(|kind| Found::new(kind, range))
            })),
            None => {}
        }
    }
}

fn kind_of(run: &str, digits: usize, groups: usize, cue: Cue) -> Option<&'static str> {
    if (SSN.is_match(run) && (cue == Cue::Ssn || (cue == Cue::None && !run.contains(' '))))
        || (digits == 9 && cue == Cue::Ssn)
    {
        return Some("ssn");
    }
    if digits > 15 || is_date(run) || (AMOUNT.is_match(run) && cue != Cue::Phone) {
        return None;
    }
    let is_phone = match cue {
        _ if run.trim_start_matches('(').starts_with(['+', '＋']) => {
            digits >= 8 && !(cue == Cue::Other && groups == 2 && AMOUNT.is_match(run.trim_start_matches('+')))
        }
        Cue::Phone => true,
        Cue::Other => run.starts_with('(') && NORTH_AMERICAN.is_match(run),
        _ => {
            let national = run.starts_with('0') && groups > 1 && (9..=14).contains(&digits);
            NORTH_AMERICAN.is_match(run) || national || (run.starts_with('(') && digits >= 8)
        }
    };
    is_phone.then_some("phone")
}

/// A card may be followed by its expiry date or by another card, so each stretch of groups is tried.
fn cards(text: &str, groups: &[Range<usize>], cue: Cue, found: &mut Vec<Found>) {
    const MOST_GROUPS: usize = 19;
    let mut first = 0;
    while first < groups.len() {
        let stretches = (first + 1..=groups.len().min(first + MOST_GROUPS)).rev().map(|end| &groups[first..end]);
        let is_whole = |stretch: &[Range<usize>]| stretch.len() == groups.len();
        let card =
            stretches.filter(|stretch| stretch[stretch.len() - 1].end - stretch[0].start <= 120).find(|stretch| {
                let sizes: Vec<usize> = stretch.iter().map(|group| text[group.clone()].chars().count()).collect();
                is_card(&text[stretch[0].start..stretch[stretch.len() - 1].end], &sizes, cue, is_whole(stretch))
            });
        if let Some(range) = card.map(|card| card[0].start..card[card.len() - 1].end) {
            let code = CARD_CODE.captures(&text[range.end..]).and_then(|after| after.get(1));
            found.extend(code.map(|code| Found::new("credential", range.end + code.start()..range.end + code.end())));
            found.push(Found::new("card", range));
        }
        first += card.map_or(1, <[_]>::len);
    }
}

fn is_card(written: &str, sizes: &[usize], cue: Cue, is_whole_run: bool) -> bool {
    let length: usize = sizes.iter().sum();
    let usual_grouping = matches!(sizes, [_] | [4, 4, 4] | [4, 4, 4, 1..=4] | [4, 4, 4, 4, 3] | [4, 6, 4 | 5]);
    if !(12..=19).contains(&length) || written.contains(['/', '(', ')']) || !(usual_grouping || is_whole_run) {
        return false;
    }
    let digits: Vec<u32> = written.chars().filter_map(digit).collect();
    let major_network = matches!(
        (digits.as_slice(), length),
        ([4, ..] | [5, 1..=5, ..] | [2, 2..=7, ..] | [6, 0 | 4 | 5, ..], 16) | ([3, 4 | 7, ..], 15)
    );
    match (cue, passes_luhn(&digits)) {
        (Cue::Card, true) => true,
        (Cue::Other | Cue::Phone, true) => major_network,
        (_, true) => major_network || (usual_grouping && has_issuer(&digits)),
        // A mistyped card is still nearly the real one.
        (Cue::Card, false) => matches!(sizes, [15 | 16] | [4, 4, 4, 4] | [4, 6, 5]) && is_whole_run,
        (_, false) => cue == Cue::None && is_whole_run && sizes == [4, 4, 4, 4] && has_issuer(&digits),
    }
}

/// Whether some network issues numbers of this length that start so. One number in ten passes the checksum by chance.
fn has_issuer(digits: &[u32]) -> bool {
    let prefix = digits[..4].iter().fold(0, |prefix, digit| 10 * prefix + digit);
    let is_maestro = matches!(prefix, 604 | 5018 | 5020 | 5038 | 5893 | 6304 | 6390 | 6759 | 6761..=6763);
    is_maestro
        || matches!(
            (prefix, digits.len()),
            // Visa; Diners Club; American Express and the old JCB.
            (4000..=4999, 13 | 16 | 19) | (3000..=3059 | 3600..=3699 | 3800..=3999, 14 | 16) | (3400..=3499 | 3700..=3799 | 1800 | 2131, 15)
            // Mir, Mastercard, RuPay and Troy; JCB, Maestro, Discover and UnionPay.
            | (2200..=2720 | 8100..=8299 | 9792, 16) | (3500..=3599 | 5000..=6999, 16..=19)
        )
}
