// The parts of the API that the console reads. openapi.yaml has the rest.

type Json = Record<string, any>;
type Child = Node | string | number | false | null | undefined | Child[];
type Query = Record<string, string | number | null | undefined>;
type List<T> = { data: T[]; next_cursor: string | null };
type Session = { role: "operator" | "admin"; tenant: string; csrf_token: string };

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
}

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
}

type CallResult = { success: boolean; durationMs?: number };
type HandoffOutcome = "success" | "rejected" | "blocked" | "timeout" | "error";
type Decider = "classifier" | "condition" | "model" | "fallback" | "author";

/** The data of each variant of the engine's `TraceKind`, as far as the pages read it. A test compares the names. */
interface TraceData {
  agent_error_handled: object;
  conversation_closed: object;
  delegate_complete: CallResult;
  delegate_start: Receipt;
  dsl_collect: { fields: string[] };
  dsl_prompt: { missingFields: string[] };
  dsl_set: { variable: string };
  error: object;
  escalation: Receipt & { reason: string; priority: string };
  escalation_resolved: { decision: string; outcome?: "matched" | "unmatched" };
  flow_step_enter: { step: string };
  handoff: Receipt & { returnExpected: boolean; condition?: string | null; decidedBy?: Decider };
  handoff_completed: { to: string; outcome: HandoffOutcome; code?: string };
  handoff_condition_check: { target: string; condition?: string; result: boolean };
  handoff_context_seed: { seededFields: string[]; remainingWaitingFields: string[] };
  handoff_context_validation_rejected: object;
  llm_call: CallResult & { model: string };
  model_unavailable: object;
  pii_plaintext_dispensed: { fields: string[]; tool?: string; to?: string };
  pipeline_classify: { intents: { category: string | null; confidence: number }[] };
  pipeline_routing_resolve: { targets: string[] };
  resume_intent: object;
  routing_primitive_when: { target: string };
  thread_return: Receipt;
  tool_call: CallResult & { tool: string };
  transcript_fetched: { from: string | null };
  turn_cancelled: object;
  turn_failed: object;
}

type TraceKind = keyof TraceData;
type TracePlace = { conversation_id: string; seq: number; turn: number; at: string; agent: string; cursor: string };

/** The server sends other types too, which the pages only list. They are left out so that a wrong name is an error. */
type TraceEvent<Kind extends TraceKind = TraceKind> = {
  [K in Kind]: TracePlace & { type: K; data: TraceData[K] };
}[Kind];
type Crossing = TraceEvent<"handoff" | "delegate_start" | "thread_return" | "escalation">;

/** A conversation with everything that has happened in it. */
type Story = { conversation: Conversation; messages: StoredMessage[]; trace: TraceEvent[] };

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
  claimed_by: string | null;
  decision: string | null;
  created_at: string;
  due_at: string;
}

type Totals = { start: string } & Record<Measure, number | null>;
type Measure =
  | "conversations"
  | "turns"
  | "handoffs"
  | "escalations"
  | "errors"
  | "model_calls"
  | "input_tokens"
  | "output_tokens"
  | "turn_ms_p50"
  | "turn_ms_p95";
type Traffic = { from: string; to: string; count: number };
type Usage = { total: Totals; steps: Totals[]; routes: Traffic[] };

type Route = { from: string; to: string; kind: string };
type Version = { project: string; version: number; created_at: string; status: string };
type Place = { file: string; line: number; message: string };
type Diagnostic = Place & { code: string; severity: string; help?: string; steps: Place[] };
type Project = Version & { entry: string; agents: string[]; routes: Route[]; diagnostics: Diagnostic[] };

type Flow = {
  source: { text: string };
  form: string;
  path: { via: string; text: string; file: string; line: number }[];
};
type Receiver = { title: string; complete: boolean; flows: Flow[] };
type AgentFlows = { name: string; receivers: Receiver[]; kept_out: { text: string }[] };
