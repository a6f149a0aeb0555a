//! Reads the data sets of real messages.

use std::error::Error;
use std::fs;
use std::path::Path;

use serde_json::Value;

/// What people typed. A value is marked as in a template.
pub struct RealMessages {
    /// To a restaurant, with a full name or with no name.
    pub with_name: Vec<String>,
    pub without_name: Vec<String>,
    /// Requests and questions that answer nothing.
    pub requests: Vec<String>,
}

impl RealMessages {
    pub fn read(data: &Path) -> Result<RealMessages, Box<dyn Error>> {
        let mut real = RealMessages { with_name: Vec::new(), without_name: Vec::new(), requests: Vec::new() };
        for row in rows(data, "answers/restaurants.jsonl")? {
            match row["accept"][0].as_str() {
                Some(name) if row["field"] == "full_name" => {
                    real.with_name.push(text_of(&row).replacen(name, &format!("[{name}]"), 1));
                }
                _ if row["group"] == "no answer" => real.without_name.push(text_of(&row)),
                _ => {}
            }
        }
        for row in rows(data, "pii/chat.jsonl")? {
            match (row["spans"][0]["value"].as_str(), row["spans"][1]["value"].as_str()) {
                (Some(given), Some(surname)) => {
                    let name = format!("{given} {surname}");
                    real.with_name.push(text_of(&row).replacen(&name, &format!("[{name}]"), 1));
                }
                (None, _) => real.without_name.push(text_of(&row)),
                _ => {}
            }
        }
        real.with_name.retain(|marked| marked.contains('['));
        for row in rows(data, "intents/clinc150.messages.jsonl")?
            .iter()
            .chain(&rows(data, "intents/banking77.messages.jsonl")?)
        {
            if !row["intent"].as_str().is_some_and(|intent| INTENTS_WITH_VALUES.contains(&intent)) {
                real.requests.push(text_of(row));
            }
        }
        Ok(real)
    }
}

/// The first line of a file is its credit.
pub fn rows(data: &Path, file: &str) -> Result<Vec<Value>, Box<dyn Error>> {
    let text = fs::read_to_string(data.join(file))?;
    Ok(text.lines().skip(1).map(serde_json::from_str).collect::<Result<_, _>>()?)
}

pub fn text_of(row: &Value) -> String {
    row["text"].as_str().unwrap_or_default().replace(['[', ']'], " ")
}

/// Their messages could be answers, as "I need a hotel in Boston" is.
const INTENTS_WITH_VALUES: [&str; 11] = [
    "book_flight",
    "book_hotel",
    "car_rental",
    "travel_suggestion",
    "travel_notification",
    "transfer",
    "play_music",
    "order",
    "change_user_name",
    "change_ai_name",
    "shopping_list_update",
];
