// What the server answers. The Python side of these is in base/records.py and person/records.py.
// A number that is a time counts microseconds since the epoch. A string that is a time is ISO 8601.

export type Blocks = "halted" | "degraded" | "none";

export interface Look {
  label: string;
  tone: string;
}

export interface Pulse {
  version: string;
  now: number;
  person: string;
  project: string | null;
  start: string;
  words: {
    agents: Record<string, Look>;
    tasks: Record<string, Look & { is_open: boolean }>;
    checks: Record<string, Look>;
    periods: Record<string, string>;
    askers: Record<Blocks, Look>;
    facts: Record<string, string>;
  };
}

export interface Notice {
  code: string;
  message: string;
}

export interface Receipt {
  id: string;
  recipient: string;
  copies?: { id: string; recipient: string }[];
  state?: string;
  notices?: Notice[];
}

export interface Need extends Look {
  kind: "question" | "task" | "agent" | "mail";
  id: string;
  key: string;
  agent: string;
  subject: string;
  since: number;
  unread: number;
}

export interface Inbox {
  needs: Need[];
  needs_total: number;
  troubles: Need[];
  troubles_total: number;
  answered: Need[];
  answered_total: number;
  paused: number;
  pauses: string[];
  warnings: string[];
  is_empty: boolean;
}

export interface Doing {
  cause: string;
  since: string;
  step?: string;
  steps?: string[];
}

export interface Status {
  doing?: Doing;
  until?: string;
  agent: string;
  unread: number;
  coordinator: string | null;
  state: string;
  last_seen: string | null;
  note?: string;
  left?: string;
  paused?: string;
  trouble?: string;
}

export interface Agent extends Status {
  stuck: boolean;
  depth: number;
}

export interface AgentView {
  status: Status;
  advice: string;
  has_turn: boolean;
  failure?: Event;
  limit?: QuestionInThread;
}

export interface Paused {
  ended_turns?: string[];
}

export interface Question {
  id: string;
  sender: string;
  recipient: string;
  subject: string;
  blocks: Blocks;
  default_action: string | null;
  created: string;
  holders: string[];
  replied: boolean;
  choices?: string[];
  deadlock?: string[];
}

export interface Result {
  check: string;
  commit?: string;
  files?: string[];
  files_total?: number;
  caution?: string;
  added?: number;
  removed?: number;
  note?: string;
}

export interface Spending {
  cost?: number;
  tokens?: number;
  turns?: number;
}

export interface Task extends Spending {
  id: string;
  subject: string;
  assignee: string;
  state: string;
  assigner?: string;
  age_seconds?: number;
  due?: string;
  author?: string;
  job?: string;
  refusals?: number;
  result?: Result;
  trouble?: string;
}

export interface Closing {
  by: string;
  at: string;
  note: string | null;
  retracted: boolean;
}

export interface Link {
  id: string;
  subject: string;
  state: string | null;
}

export interface QuestionInThread extends Question {
  may: string[];
  closed: Closing | null;
  chosen: number | null;
}

export interface TaskInThread extends Task {
  may: string[];
  closed: Closing | null;
  needs: Link[];
  obstacles: Link[];
  followers: Link[];
  report: string | null;
  whole: Link[];
  parts: Task[];
  has_landed: boolean;
  merge: string | null;
}

export interface SentMessage {
  id: string;
  sender: string;
  recipients: string[];
  subject: string;
  body: string;
  refs: string | null;
  created: string;
  reported?: string;
  via?: string;
  meant_for?: string;
  retracted?: string;
  own_unread?: boolean;
  is_news?: boolean;
  question?: QuestionInThread;
  may_retract?: boolean;
  skipped?: number;
  note?: string;
}

export interface Event extends Spending {
  at: string;
  kind: string;
  agent: string;
  to?: string;
  seconds?: number;
  outcome?: string;
  failure?: string;
  status?: number;
  signal?: number;
  denied?: string[];
  log?: string;
  result?: Result;
  over?: boolean;
  state?: string;
  via?: string;
  about?: string;
  subject?: string;
  note?: string;
}

export interface Digest {
  finished: Event[];
  finished_total: number;
  decided: Event[];
  decided_total: number;
  stalled: Event[];
  stalled_total: number;
  restarted: Event[];
  restarted_total: number;
  waited_seconds: number;
  spent?: { turns: number; failed: number; last_failures?: Event[]; last_failures_total?: number; denied?: string[]; denied_total?: number; tokens?: number; cost?: number };
}

export interface Thread {
  id: string;
  opened: string;
  subject: string;
  messages: SentMessage[];
  events: Event[];
  reply: { id: string; to: string[]; copied: string[]; everyone: string[] };
  question?: QuestionInThread;
  task?: TaskInThread;
}

export interface Period {
  agent: string;
  kind: string;
  subject: string;
  start: number;
  end: number | null;
  id?: string;
  on?: string;
  is_rough?: boolean;
}

export interface Timeline {
  start: number;
  now: number;
  periods: Period[];
  waited: Record<string, number>;
}

/** Each route, which is the name of an operation, with its result. */
export interface Routes {
  "pulse": Pulse;
  "inbox": Inbox;
  "snapshot": { agents: Agent[]; warnings: string[] };
  "thread": Thread;
  "mail": { mail: SentMessage[]; before?: number; left?: number };
  "timeline": Timeline;
  "audience": { recipients: string[]; notices: Notice[] };
  "mark_read": object;
  "log": { events: Event[]; more?: string; digest?: Digest };
  "agent_view": AgentView | null;
  "board": { tasks: Task[]; left: number };
  "patch": { text: string; is_cut: boolean } | null;
  "pause": Paused;
  "open": { open?: Question[]; total?: number; owes?: Question[]; owes_total?: number; awaits?: Question[]; awaits_total?: number };
  "resolve": object;
  "tasks": { tasks: Task[]; total: number };
  "assign": Receipt;
  "report": Receipt;
  "send": Receipt;
  "answer": Receipt | null;
  "retract": { told: string[]; withheld: string[] };
}
