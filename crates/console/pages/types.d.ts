// The parts of the API that the console reads. openapi.yaml has the rest.

type Json = Record<string, any>;
type Child = Node | string | number | false | null | undefined | Child[];
type Query = Record<string, string | number | null | undefined>;
type List<T> = { data: T[]; next_cursor: string | null };
type Identity = { id: string; name: string };
type Session = { role: "desk" | "operator" | "admin"; tenant: string; identity: Identity; csrf_token: string };

/** What a page is opened with. `signal` aborts when the page is left, and `id` is the path's last part. */
type Visit = { signal: AbortSignal; id: string };

interface Conversation {
  id: string;
  project: string;
  version: number;
  user_id: string | null;
  agent: string;
  status: string;
  turn: number;
  last_seq: number;
  created_at: string;
  updated_at: string;
  /** Only in a list. */
  preview?: string | null;
}

interface TurnSummary {
  conversation_id: string;
  turn: number;
  at: string;
  message: string | null;
  reply: string | null;
  failures: TraceEvent[];
}

type Delta = { turn: number; attempt: number; agent: string; text: string };

type Action = { id: string; type: string; label: string; value?: string; options?: { label: string; value: string }[] };
type Message = {
  role: string;
  agent: string;
  text: string;
  actions?: Action[];
  sensitive?: boolean;
  crossed?: boolean;
};
type StoredMessage = Message & { seq: number; turn: number };

interface Receipt {
  from: string | null;
  to: string;
  context: Json;
  history: { mode?: string; resolved?: string; sent: number; withheld: number };
  workingData?: string[];
  withheld?: { key: string; reason: string }[];
  blankVariables?: string[];
  modelSupplied?: string[];
  carried?: { key: string; in: string }[];
  queue?: string | null;
  metadata?: Json;
  userInfo?: Json;
  tags?: string[];
  skills?: string[];
  routingPriority?: number;
  revealed?: string[];
  request?: string;
  result?: string | Json;
  memory?: string[];
  sensitiveChild?: boolean;
  repair?: string;
  /** Only if the target could not be reached, or failed. */
  outcome?: HandoffOutcome;
}

type CallResult = { success: boolean; durationMs?: number; error?: string; message?: string };
type Intent = { category: string | null; confidence: number };
type HandoffOutcome = "success" | "rejected" | "blocked" | "timeout" | "error";
type Decider = "classifier" | "condition" | "model" | "fallback" | "author";

/** The data of each variant of the engine's `TraceKind`, as far as the pages read it. A test compares the names. */
interface TraceData {
  agent_error_handled: object;
  conversation_closed: object;
  decision: { decision: string };
  delegate_complete: CallResult & { to: string };
  delegate_start: Receipt;
  dsl_collect: { fields: string[] };
  dsl_prompt: { missingFields: string[] };
  dsl_set: { variable: string };
  error: { type?: string; message?: string };
  escalation: Receipt & { reason: string; priority: string };
  escalation_resolved: { decision: string; outcome?: "matched" | "unmatched" };
  flow_step_enter: { step: string };
  handoff: Receipt & { returnExpected: boolean; condition?: string | null; decidedBy?: Decider };
  handoff_completed: { to: string; outcome: HandoffOutcome; code?: string };
  handoff_condition_check: { target: string; condition?: string; result: boolean };
  handoff_context_seed: { seededFields: string[]; remainingWaitingFields: string[] };
  handoff_context_validation_rejected: { to: string; errors: { field: string; error: string }[] };
  llm_call: CallResult & { model: string; inputTokens?: number | null; outputTokens?: number | null; cost?: number };
  model_unavailable: object;
  pii_plaintext_dispensed: { fields: string[]; tokens?: string[]; tool?: string; to?: string };
  pipeline_classify: { intents: Intent[]; sure?: boolean };
  pipeline_routing_resolve: { targets: string[] };
  resume_intent: object;
  routing_primitive_when: { target: string };
  thread_return: Receipt;
  tool_call: CallResult & { tool: string };
  transcript_fetched: { from: string | null };
  turn_cancelled: object;
  turn_failed: { code: string };
  validation_failed: { field: string };
}

/** With the commonest of the types that the server only stores. */
interface EventData extends TraceData {
  a2a_invocation_envelope: { contextKeys: string[] };
  a2a_mode_resolved: object;
  action_handled: { id: string };
  agent_lifecycle: { phase: string };
  agent_transfer_initiated: { queue: string | null };
  completion_check: { condition: string };
  constraint_check: { condition?: string; passed?: boolean };
  escalation_triggered: object;
  guardrail_check: { name: string; passed: boolean };
  handoff_failure: object;
  handoff_return_handler: { mappedFields: string[] };
  memory_write: { path: string };
  remote_callback: object;
  remote_cancelled: object;
  remote_working: object;
  thread_resume: object;
  tool_confirmation_answered: { tool: string; approved: boolean };
  tool_confirmation_requested: { tool: string };
}

type TraceKind = keyof EventData;
type TracePlace = { conversation_id: string; seq: number; turn: number; at: string; agent: string; cursor: string };

/** The server sends other types too, which the pages only list. They are left out so that a wrong name is an error. */
type TraceEvent<Kind extends TraceKind = TraceKind> = {
  [K in Kind]: TracePlace & { type: K; data: EventData[K] };
}[Kind];
type Crossing = TraceEvent<"handoff" | "delegate_start" | "thread_return" | "escalation">;

/** A conversation with everything that has happened in it. */
type Story = { conversation: Conversation; messages: StoredMessage[]; trace: TraceEvent[] };

type ToolCall = { name: string; arguments: unknown; result?: unknown };
interface ModelCall {
  turn: number;
  agent: string;
  exact: boolean;
  request: {
    system: string;
    messages: ({ role: string; text: string } | ToolCall)[];
    tools: { name: string }[];
  } | null;
  reply: { text?: string; calls?: ToolCall[]; error?: Json | null } | null;
  trace: TraceData["llm_call"] | null;
}

type Draft = { read: () => string; write: (text: string) => void };

interface Escalation {
  id: string;
  conversation_id: string;
  status: string;
  agent: string;
  reason: string;
  priority: string;
  queue: string | null;
  tags: string[];
  context: Json;
  user_info: Json;
  metadata: Json;
  project: string;
  user_id: string | null;
  claimed_by: string | null;
  holder: Identity | null;
  unread: number;
  decisions: string[];
  decision: string | null;
  resolved_by: Identity | null;
  created_at: string;
  due_at: string;
  resolved_at: string | null;
}
type Outcome = {
  agent: string;
  status: string;
  messages: Message[];
  tool_calls: { tool: string; success: boolean }[];
  unmatched: boolean;
};
type WholeEscalation = Escalation & { readable_kinds: string[]; outcome: Outcome | null };
type DeskMessage = Message & { number: number };
type ProjectQueue = { project: string; open: number; claimed: number; mine: number; overdue: number };

type Totals = { start: string } & Record<Measure, number | null>;
type Measure =
  | "conversations"
  | "turns"
  | "not_understood"
  | "handoffs"
  | "failed_handoffs"
  | "escalations"
  | "errors"
  | "model_calls"
  | "input_tokens"
  | "output_tokens"
  | "cost"
  | "turn_ms_p50"
  | "turn_ms_p95";
type Traffic = { from: string; to: string; count: number };
type Usage = { until: string; total: Totals; steps: Totals[]; routes: Traffic[] };

type Route = { from: string; to: string; kind: string };
type Version = { project: string; version: number; created_at: string; status: string };
type Place = { file: string; line: number; message: string };
type Diagnostic = Place & { code: string; severity: string; help?: string; steps: Place[] };
type Project = Version & {
  entry: string;
  agents: string[];
  routes: Route[];
  diagnostics: Diagnostic[];
  missing: { kind: "url" | "file" | "model" | "secret" | "embeddings"; message: string }[];
  failed_save: { at: string; reason: string; diagnostics: Diagnostic[] } | null;
};

type Flow = {
  source: { text: string };
  form: string;
  path: { via: string; text: string; file: string; line: number }[];
};
type Receiver = { title: string; note?: string; complete: boolean; flows: Flow[] };
type AgentFlows = { name: string; receivers: Receiver[]; kept_out: { text: string }[] };
