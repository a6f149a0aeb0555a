//! Finding conversations by their words or by a short id, and the previews that lists show.

mod query;
mod words;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use baton_store::{ConversationFilter, Page, TenantId, TenantStore, TurnRange, TurnText};
use uuid::Uuid;

pub use self::query::SearchQuery;
pub(crate) use self::query::shortened;
pub(crate) use self::words::words_of_turn;
use crate::queries::conversations::conversation;
use crate::{Conversation, Result, Router};

/// A page ends early once it has taken this long, so that the reader sees the first results while the search goes on.
const TIME_WITH_RESULTS: Duration = Duration::from_millis(300);
const TIME_WITH_NONE: Duration = Duration::from_secs(3);
/// When the other filters leave this few conversations, their turns are read without the index.
const FEW_CONVERSATIONS: usize = 200;
const ALL_POSITIONS: Range<i64> = 0..i64::MAX;

pub struct ConversationPreview {
    pub conversation: Conversation,
    pub preview: Option<String>,
}

pub struct SearchPage {
    pub found: Vec<ConversationPreview>,
    /// The position after which the next page starts.
    pub next: Option<i64>,
}

/// Takes `position`, and all before it, off a range that is read in this direction.
fn pass(range: &mut Range<i64>, position: i64, descending: bool) {
    if descending {
        range.end = range.end.min(position);
    } else {
        range.start = range.start.max(position.saturating_add(1));
    }
}

/// Reads the turns that match a query, in order, a few at a time.
struct Scan<'a> {
    store: &'a TenantStore,
    query: &'a SearchQuery,
    /// What has yet to be read.
    left: TurnRange<'a>,
    /// What the index has said of the start of `left`, the nearest last.
    ranges: Vec<(Range<i64>, bool)>,
}

impl<'a> Scan<'a> {
    fn new(store: &'a TenantStore, query: &'a SearchQuery, left: TurnRange<'a>) -> Scan<'a> {
        let ranges = Vec::from_iter(left.conversations.map(|_| (left.positions.clone(), true)));
        Scan { store, query, left, ranges }
    }

    fn is_done(&self) -> bool {
        self.left.positions.is_empty()
    }

    /// The last position that has been read.
    fn cursor(&self) -> i64 {
        if self.left.descending { self.left.positions.end } else { self.left.positions.start - 1 }
    }

    async fn step(&mut self) -> Result<Vec<TurnText>> {
        let descending = self.left.descending;
        let Some((mut range, may_match)) = self.ranges.pop() else {
            self.ranges = self.store.search_ranges(&self.query.terms, &self.left.positions, descending).await?;
            self.ranges.reverse();
            if self.ranges.is_empty() {
                self.left.positions = 0..0;
            }
            return Ok(Vec::new());
        };
        let mut reached = if descending { range.start } else { range.end - 1 };
        let mut turns = Vec::new();
        if may_match {
            let read = self.store.texts(&TurnRange { positions: range.clone(), ..self.left.clone() }).await?;
            if let Some(last) = read.items.last().filter(|_| read.is_cut) {
                reached = last.position;
                pass(&mut range, reached, descending);
                self.ranges.push((range, true));
            }
            turns = read.items;
            turns.retain(|turn| self.query.matches(&turn.events));
        }
        pass(&mut self.left.positions, reached, descending);
        Ok(turns)
    }
}

/// Which of these conversations have a match at or before the cursor, and so were on an earlier page.
async fn listed_before(
    store: &TenantStore,
    query: &SearchQuery,
    ids: &[Uuid],
    page: Page<i64>,
) -> Result<HashSet<Uuid>> {
    let mut listed = HashSet::new();
    let Some(cursor) = page.after else { return Ok(listed) };
    let positions = if page.descending { cursor..i64::MAX } else { 0..cursor.saturating_add(1) };
    let mut scan = Scan::new(store, query, TurnRange { positions, conversations: Some(ids), descending: false });
    while !scan.is_done() && listed.len() < ids.len() {
        listed.extend(scan.step().await?.iter().map(|turn| turn.conversation));
    }
    Ok(listed)
}

impl Router {
    /// Each with the first message after its greeting.
    pub async fn with_previews(
        &self,
        tenant: TenantId,
        conversations: Vec<Conversation>,
    ) -> Result<Vec<ConversationPreview>> {
        let firsts = Vec::from_iter(conversations.iter().map(|conversation| (conversation.row.id, 1)));
        let turns = self.store.tenant(tenant).texts_from(&firsts).await?.items;
        let events: HashMap<Uuid, String> = turns.into_iter().map(|turn| (turn.conversation, turn.events)).collect();
        let previewed = |conversation: Conversation| ConversationPreview {
            preview: events.get(&conversation.row.id).and_then(|events| SearchQuery::default().preview(events)),
            conversation,
        };
        Ok(conversations.into_iter().map(previewed).collect())
    }

    /// Those of `ids` that exist and pass the filter.
    pub async fn conversations_among(
        &self,
        tenant: TenantId,
        filter: &ConversationFilter,
        ids: &[Uuid],
    ) -> Result<Vec<Conversation>> {
        let rows = self.store.tenant(tenant).conversations_among(ids).await?;
        rows.into_iter().filter(|row| filter.admits(row)).map(conversation).collect()
    }

    /// The conversations that have a turn with all the words, in the order of those turns. Each is listed once.
    pub async fn search(
        &self,
        tenant: TenantId,
        filter: &ConversationFilter,
        query: &SearchQuery,
        page: Page<i64>,
    ) -> Result<SearchPage> {
        let (started, store) = (Instant::now(), self.store.tenant(tenant));
        let sample = Page { after: None, limit: FEW_CONVERSATIONS + 1, descending: false };
        let few =
            Vec::from_iter(self.conversations(tenant, filter.clone(), sample).await?.iter().map(|own| own.row.id));
        let conversations = Some(few.as_slice()).filter(|few| few.len() <= FEW_CONVERSATIONS);
        let mut positions = ALL_POSITIONS;
        page.after.into_iter().for_each(|cursor| pass(&mut positions, cursor, page.descending));
        let mut scan = Scan::new(&store, query, TurnRange { positions, conversations, descending: page.descending });

        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let mut last_listed = None;
        while !scan.is_done() {
            let mut turns = scan.step().await?;
            turns.retain(|turn| seen.insert(turn.conversation));
            if !turns.is_empty() {
                let ids = Vec::from_iter(turns.iter().map(|turn| turn.conversation));
                let listed = listed_before(&store, query, &ids, page).await?;
                let admitted = self.conversations_among(tenant, filter, &ids).await?;
                let mut admitted: HashMap<_, _> = admitted.into_iter().map(|own| (own.row.id, own)).collect();
                for turn in turns.iter().filter(|turn| !listed.contains(&turn.conversation)) {
                    let Some(conversation) = admitted.remove(&turn.conversation) else { continue };
                    if found.len() == page.limit {
                        return Ok(SearchPage { found, next: last_listed });
                    }
                    found.push(ConversationPreview { conversation, preview: query.preview(&turn.events) });
                    last_listed = Some(turn.position);
                }
            }
            let allowed = if found.is_empty() { TIME_WITH_NONE } else { TIME_WITH_RESULTS };
            if !scan.is_done() && started.elapsed() > allowed {
                return Ok(SearchPage { found, next: Some(scan.cursor()) });
            }
        }
        Ok(SearchPage { found, next: None })
    }
}
