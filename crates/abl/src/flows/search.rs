//! Shortest paths through the graph. A search's state is a place, and whether the data is hidden there.

use indexmap::IndexMap;

use super::graph::{Edge, Graph, Hidden};

type State = (usize, bool);

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Downstream,
    Upstream,
}

/// The states that a search has reached, nearest first, each with the edge and the earlier state that led to it.
pub struct Search {
    direction: Direction,
    reached: IndexMap<State, Option<(usize, usize)>>,
    pub is_complete: bool,
    pub edges_tried: usize,
}

impl Graph<'_> {
    /// Whether the data is hidden after the edge, if it gets through.
    pub(super) fn across(&self, edge: &Edge, hidden: bool) -> Option<bool> {
        let hides = self.places[edge.to].hides;
        match edge.hidden {
            Hidden::Blocked if hidden => None,
            Hidden::Shown => Some(hides),
            _ => Some(hidden || hides),
        }
    }

    /// Stops short once it has tried `most_edges`.
    pub fn search(&self, direction: Direction, starts: &[usize], most_edges: usize) -> Search {
        let mut search = Search { direction, reached: IndexMap::new(), is_complete: false, edges_tried: 0 };
        for &start in starts {
            search.reached.insert((start, self.places[start].hides), None);
            search.reached.extend((direction == Direction::Upstream).then_some(((start, true), None)));
        }
        let mut next = 0;
        while let Some((&(place, hidden), _)) = search.reached.get_index(next) {
            let place = &self.places[place];
            for &index in if direction == Direction::Downstream { &place.out } else { &place.into } {
                if search.edges_tried == most_edges {
                    return search;
                }
                search.edges_tried += 1;
                let edge = &self.edges[index];
                let states = match direction {
                    Direction::Downstream => [self.across(edge, hidden).map(|hidden| (edge.to, hidden)), None],
                    Direction::Upstream => [false, true].map(|before| {
                        let is_possible = before || !self.places[edge.from].hides;
                        (is_possible && self.across(edge, before) == Some(hidden)).then_some((edge.from, before))
                    }),
                };
                states
                    .into_iter()
                    .flatten()
                    .for_each(|state| _ = search.reached.entry(state).or_insert(Some((index, next))));
            }
            next += 1;
        }
        Search { is_complete: true, ..search }
    }
}

impl Search {
    /// Each place that was reached, nearest first, with whether the data is hidden there and what [`Search::path`] takes.
    pub fn places(&self) -> impl Iterator<Item = (usize, bool, usize)> {
        self.reached.keys().enumerate().map(|(found, (place, hidden))| (*place, *hidden, found))
    }

    pub fn found(&self, place: usize, hidden: bool) -> Option<usize> {
        self.reached.get_index_of(&(place, hidden))
    }

    /// The edges, in the order in which data takes them.
    pub fn path(&self, found: usize) -> Vec<usize> {
        let steps = std::iter::successors(self.reached[found], |(_, earlier)| self.reached[*earlier]);
        let mut path: Vec<usize> = steps.map(|(edge, _)| edge).collect();
        if self.direction == Direction::Downstream {
            path.reverse();
        }
        path
    }
}
