// What the widget and the server say to each other. See docs/api.md.

export type Choice = { value: string; label: string };
export type Action = { type: string; id: string; label: string; value?: string; options?: Choice[] };
export type MarkdownNode = { type: string; text?: string; href?: string; start?: number; children?: MarkdownNode[] };

export type Message = {
  type: "message";
  role: string;
  agent: string;
  text: string;
  tree?: MarkdownNode[];
  actions?: Action[];
  sensitive?: boolean;
};
export type Delta = { type: "delta"; turn: number; attempt: number; agent: string; text: string };
export type TurnRunning = { type: "turn_running"; turn: number; text: string };
export type TurnCompleted = {
  type: "turn_completed";
  turn: number;
  agent: string;
  status: string;
  language?: string;
  actions_closed?: boolean;
};
export type Failure = { type: "error"; code: string; message: string };
export type ServerEvent = { seq?: number; cursor?: string; id?: string } & (
  Message | Delta | TurnRunning | TurnCompleted | Failure | { type: "agent_changed"; to: string } | { type: "pong" }
);

export type Answer = { answers_turn: number } & ({ text: string } | { action: { id: string; value?: string } });
/** `typed` goes back in the box if the message is overtaken, and `shown` is what its bubble says. */
export type Unsent = { id: string; answer: Answer; typed: string; shown: string; masked: boolean };
export type Outgoing = Unsent & { bubble: HTMLElement; refusals: number };
