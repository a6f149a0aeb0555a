//! The parts that a word or a phrase can play. The examples are English where English has one.

use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(in crate::values) enum Role {
    /// Only looks like a number or a calendar word: "one way", "good morning".
    Plain,

    Article,
    /// "A", which in most languages is also the number one.
    Indefinite,
    Possessive,
    Of,
    On,
    For,
    With,
    From,
    To,
    Until,
    Between,
    And,
    Or,
    /// Starts a new clause: "but", "because".
    Conjunction,
    /// Makes the clause before it a reason: "so".
    Therefore,
    Comma,
    Stop,
    Not,
    /// "No" and "without", before a noun.
    Without,
    About,
    Courtesy,
    /// Leads up to any answer: "make it", "maybe".
    LeadIn,
    /// Leads up to a thing: "I'll take".
    Wish,
    /// Any other common word that is no noun, and so is not what a number counts.
    Aside,
    /// Says what a date or a time is the date or the time of.
    Event(Event),
    /// Makes "from" and "to" the old value and the new one.
    Change,

    Month(u32),
    /// From 1 for Monday.
    Weekday(u8),
    /// So many days from today.
    Day(i32),
    /// "This", "next" and "last", as 0, 1 and -1.
    Which(i32),
    /// The same, after its noun: "lundi prochain".
    WhichAfter(i32),
    Unit(Unit),
    /// "In" three days.
    Within,
    Ago,
    /// "Ago", before its number: "hace tres días".
    AgoBefore,
    FromNow,
    /// Makes a plain number a day of the month: "el 5".
    DayMark,
    /// A month or a weekday that is also an everyday word: "may", "sat".
    Weak,
    /// "Before" and "after", which make a date or a time a landmark.
    Bound,
    /// A calendar word that the grammar does not read: "every", "Easter".
    Vague,

    At,
    Oclock,
    /// The "h" of "9h30", which is written only on a 24-hour clock.
    HourSign,
    /// The hours that "am" and "pm" add.
    Meridiem(i32),
    Period(Period),
    /// An hour with a name: "noon".
    Hour(i32),
    /// "Quarter" and "half".
    Minutes(i32),
    /// The minutes that a word adds to the hour right after it: "halb acht" is 7:30.
    BeforeHour(i32),
    Past,
    /// The "to" of "ten to five".
    ShortOf,
    /// Adds minutes after the hour: "cinco y diez".
    Plus,
    /// Takes minutes away after the hour: "cinco menos diez".
    Minus,
    /// The zero of "seven oh five".
    Oh,
    /// Makes hours a length of time: "pendant 2 heures".
    During,
    Zone,
    /// A time that no clock shows: "as soon as possible".
    Whenever,

    /// A number word that text2num lacks.
    Cardinal(u64),
    Ordinal(u64),
    OrdinalSuffix,
    Scale(u64),
    Point,
    AndAHalf,
    Negative,
    Currency(Currency),
    Cents,
    /// Before a number, makes it another: "half of", "more than".
    Inexact,
    /// The same, after a number.
    InexactAfter,
    /// After a number, makes it no count: "kg", "stars", "years old".
    Measure,
    /// Before a number, makes it no count: "room", "size", "aged".
    Label,
    Thing(Thing),
    /// Someone who is counted apart from the speaker: "friends", "wife".
    Companion,
    Me,
    /// "Just me".
    Alone,
    Total,
    /// Makes the "one" after it a pronoun: "that one".
    Pointer,

    /// The "option" of "option 2".
    Item,
    LastItem,
    All,
    Both,
    Nothing,
    /// The "but" of "everything but the boots".
    Except,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, PartialOrd)]
#[serde(rename_all = "snake_case")]
pub(in crate::values) enum Unit {
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Year,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(in crate::values) enum Period {
    Morning,
    Midday,
    Afternoon,
    Evening,
    Night,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(in crate::values) enum Event {
    Start,
    End,
    /// Starts a flight but ends a hotel stay, so it is neither of those.
    Departure,
    Arrival,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(in crate::values) enum Thing {
    /// With what there is one of for each person, such as seats.
    People,
    Children,
    Rooms,
    Beds,
    Baths,
    Nights,
    Tables,
    Bags,
    /// Numbered more often than counted, as floors are.
    Other,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(in crate::values) enum Currency {
    Dollar,
    Euro,
    Pound,
    Yen,
    Rupee,
    Franc,
    Real,
    Peso,
}

impl Role {
    /// From a table's name for it, such as `article`, `month 3` or `period evening`.
    pub(super) fn named(name: &str) -> Option<Role> {
        let tagged = match name.split_once(' ') {
            Some((role, value)) => json!({ role: value.parse::<i64>().map_or(Value::from(value), Value::from) }),
            None => name.into(),
        };
        serde_json::from_value(tagged).ok()
    }

    pub(super) fn is_on_the_calendar(self) -> bool {
        use Role::*;
        matches!(self, Month(_) | Weekday(_) | Day(_) | Which(_) | WhichAfter(_) | Unit(_) | Period(_) | Bound)
    }

    /// Whether it can be left out of a sentence without changing what the sentence is about.
    pub fn is_minor(self) -> bool {
        use Role::*;
        matches!(
            self,
            Article
                | Indefinite
                | Possessive
                | Of
                | On
                | For
                | With
                | From
                | To
                | Until
                | And
                | Or
                | Conjunction
                | Therefore
                | Not
                | About
                | Courtesy
                | LeadIn
                | Wish
                | Aside
                | At
                | Within
                | Me
                | Total
                | Pointer
                | Item
                | All
                | Both
                | Nothing
        )
    }
}
