//! The places that hold data, and the ways between them.

use indexmap::{IndexMap, IndexSet};

use crate::program::{Agent, History};
use crate::{Program, Span, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// What the user says while the agent has the conversation, and the part of it that answers one field.
    Said,
    Typed,
    /// The user's message as the agent has it, what the agent says, and its whole history.
    Heard,
    Spoken,
    Thread,
    /// What is said from the agent on, when it runs as a delegate.
    Branch,
    /// A variable: the agent's own, one that was named for it, and one that came as working data.
    Own,
    Given,
    Work,
    /// All that the agent's routes send as working data, and all that they name.
    Working,
    Outgoing,
    /// A value on its way into stored memory, and one on its way out in plain form.
    Storing,
    Revealed,
    /// The model that writes, and every request to a model, those that only judge included.
    Model,
    Requests,
    Arguments,
    AnyArguments,
    Result,
    AnyResult,
    Stored,
    Backend,
    Language,
    Outside,
    /// Each outside party: what it gets, what of that is revealed, and what it answers.
    Remote,
    RemotePlain,
    RemoteReply,
    Person,
    PersonPlain,
    PersonReply,
    /// The reason for an escalation, and one that a delegate hands up.
    Reason,
    Raised,
    Holds,
    Decides,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node<'p> {
    pub kind: Kind,
    /// Empty for what all agents share.
    pub agent: &'p str,
    pub name: &'p str,
}

impl Kind {
    pub fn of(self, agent: &Agent) -> Node<'_> {
        self.named(agent, "")
    }

    pub fn named<'p>(self, agent: &'p Agent, name: &'p str) -> Node<'p> {
        Node { kind: self, agent: &agent.name, name }
    }

    pub fn shared(self, name: &str) -> Node<'_> {
        Node { kind: self, agent: "", name }
    }
}

/// What an edge does with a value that is `MODEL_VISIBLE: false`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hidden {
    Stays,
    Blocked,
    Shown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Via {
    /// A step inside an agent that a reader need not see.
    Within,
    Typed,
    Reread,
    Computed,
    Printed,
    Offered,
    Prompt,
    Shown,
    ModelWrote,
    ModelFilled,
    Judged,
    Argument,
    ToolResult,
    Stored,
    Recalled,
    Language,
    Backend,
    EntryPoint,
    Tested,
    Pass,
    Set,
    Summary,
    Automatic,
    WorkingData,
    Grant,
    History(History),
    Transcript,
    Returned,
    ReturnedMessages,
    Forwarded,
    NewSubject,
    AskedForPerson,
    RemoteEscalated,
    DelegateInput,
    Replied,
    Desk,
    Reveal,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub hidden: Hidden,
    pub via: Via,
    pub span: Span,
}

#[derive(Default)]
pub struct Place {
    pub into: Vec<usize>,
    pub out: Vec<usize>,
    /// Whatever is put here becomes hidden.
    pub hides: bool,
}

/// How data gets from one place to the next, and the line that says so.
pub type Way = (Via, Hidden, Span);

pub struct Graph<'p> {
    pub program: &'p Program,
    pub places: IndexMap<Node<'p>, Place>,
    pub edges: Vec<Edge>,
    /// The variables that start with their agent, as opposed to those that it only reads.
    pub own: IndexSet<Node<'p>>,
}

impl<'p> Graph<'p> {
    pub fn of(program: &'p Program) -> Graph<'p> {
        let mut graph = Graph { program, places: IndexMap::new(), edges: Vec::new(), own: IndexSet::new() };
        let roles = super::roles::Roles::of(program);
        for agent in program.agents.values() {
            graph.add_inside(agent, roles.faces_user(agent));
            graph.add_crossings(agent, &roles);
        }
        graph.add_working_data();
        graph
    }

    /// Whether the graph is over its limit. Such a project does not compile, so no report is made from part of a graph.
    pub fn is_cut_short(&self) -> bool {
        self.edges.len() > limits::DATA_PATHS
    }

    pub fn place(&mut self, node: Node<'p>) -> usize {
        let entry = self.places.entry(node);
        let index = entry.index();
        entry.or_insert_with(|| {
            let is_variable = matches!(node.kind, Kind::Own | Kind::Given | Kind::Work);
            let hides =
                is_variable && self.program.agents.get(node.agent).is_some_and(|agent| agent.is_hidden(node.name));
            Place { hides, ..Place::default() }
        });
        index
    }

    pub fn link(&mut self, from: Node<'p>, to: Node<'p>, (via, hidden, span): Way) {
        if self.is_cut_short() {
            return;
        }
        let (from, to) = (self.place(from), self.place(to));
        self.places[from].out.push(self.edges.len());
        self.places[to].into.push(self.edges.len());
        self.edges.push(Edge { from, to, hidden, via, span });
    }

    pub fn join(&mut self, from: Node<'p>, to: Node<'p>) {
        self.link(from, to, (Via::Within, Hidden::Stays, Span::default()));
    }

    pub fn node(&self, index: usize) -> Node<'p> {
        *self.places.get_index(index).expect("an edge's ends are places").0
    }

    /// Whether data can begin here.
    pub fn is_source(&self, index: usize) -> bool {
        use Kind::*;
        let node = self.node(index);
        matches!(node.kind, Said | Typed | Result | Stored | Backend | Outside | RemoteReply | PersonReply)
            || self.own.contains(&node)
    }
}
