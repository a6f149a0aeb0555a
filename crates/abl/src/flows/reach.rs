//! Where the data of many starting points gets to, in one pass through the graph for a whole set of them.

use petgraph::graph::{DiGraph, NodeIndex};

use super::graph::Graph;
use super::search::{Direction, Search};

/// A bit for each starting point.
pub type Marks = u128;

pub struct Reach<'g> {
    graph: &'g Graph<'g>,
    /// Numbers the states that any start leads to.
    search: Search,
    ways: DiGraph<usize, ()>,
    /// Sets of states that all lead to one another, the most upstream last.
    cycles: Vec<Vec<NodeIndex>>,
}

impl<'g> Reach<'g> {
    pub fn of(graph: &'g Graph<'g>, all_starts: &[usize]) -> Reach<'g> {
        let (search, mut ways) = (graph.search(Direction::Downstream, all_starts, usize::MAX), DiGraph::new());
        search.places().for_each(|(place, ..)| _ = ways.add_node(place));
        for (place, hidden, from) in search.places() {
            let edges = graph.places[place].out.iter().map(|edge| &graph.edges[*edge]);
            for to in edges.filter_map(|edge| search.found(edge.to, graph.across(edge, hidden)?)) {
                ways.add_edge(NodeIndex::new(from), NodeIndex::new(to), ());
            }
        }
        Reach { graph, search, cycles: petgraph::algo::kosaraju_scc(&ways), ways }
    }

    /// Each place that is reached, nearest first, with a bit for each of `starts` that gets there.
    pub fn spread<'s>(&self, starts: impl Iterator<Item = &'s [usize]>) -> impl Iterator<Item = (usize, Marks)> {
        let mut marks: Vec<Marks> = vec![0; self.ways.node_count()];
        for (bit, places) in starts.enumerate() {
            let states = places.iter().filter_map(|place| self.search.found(*place, self.graph.places[*place].hides));
            states.for_each(|state| marks[state] |= 1 << bit);
        }
        for cycle in self.cycles.iter().rev() {
            let shared = cycle.iter().fold(0, |shared, state| shared | marks[state.index()]);
            let onward = cycle.iter().flat_map(|state| self.ways.neighbors(*state));
            onward.for_each(|state| marks[state.index()] |= shared);
        }
        self.ways.node_weights().copied().zip(marks).filter(|(_, marks)| *marks != 0)
    }
}
