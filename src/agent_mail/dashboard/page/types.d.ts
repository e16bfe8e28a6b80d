// What the server answers. The Python side of these is in model/records.py and model/overview.py.
// A number that is a time counts microseconds since the epoch. A string that is a time is ISO 8601.

export type Blocks = "halted" | "degraded" | "none";

export interface Pulse {
  version: string;
  now: number;
  person: string;
  project: string | null;
  start: string;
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

export interface Need {
  kind: "question" | "task" | "agent" | "mail";
  id: string;
  agent: string;
  subject: string;
  label: string;
  tone: "stuck" | "slowed" | "ready" | "plain";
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
  warnings: string[];
  is_empty: boolean;
}

export interface Status {
  agent: string;
  unread: number;
  coordinator: string | null;
  watch_state: "armed" | "released" | "stale" | "never";
  activity: "busy" | "idle" | "waiting_on_person" | "gone" | null;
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

export interface Task {
  id: string;
  subject: string;
  assignee: string;
  state: string;
  assigner?: string;
  age_seconds?: number;
  due?: string;
  trouble?: string;
  paths?: string[];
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

export interface QuestionFacts extends Question {
  may: string[];
  closed: Closing | null;
}

export interface TaskFacts extends Task {
  may: string[];
  closed: Closing | null;
  needs: Link[];
  obstacles: Link[];
  followers: Link[];
  report: string | null;
}

export interface Letter {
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
  own_unread?: string[];
  skipped?: number;
  note?: string;
}

export interface Event {
  at: string;
  kind: string;
  agent: string;
  to?: string;
  seconds?: number;
  outcome?: string;
  over?: boolean;
  tokens?: number;
  cost?: number;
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
  spent?: { turns: number; failed: number; last_failures?: Event[]; tokens?: number; cost?: number };
}

export interface Thread {
  id: string;
  opened: string;
  subject: string;
  letters: Letter[];
  events: Event[];
  reply: { id: string; recipients: string[] };
  question?: QuestionFacts;
  task?: TaskFacts;
}

export interface Period {
  agent: string;
  kind: Blocks | "stall" | "turn";
  subject: string;
  start: number;
  end: number | null;
  id?: string;
  on?: string;
}

export interface Timeline {
  start: number;
  now: number;
  periods: Period[];
}

/** Each route, which is a name in operations.py, with its result. */
export interface Routes {
  "pulse": Pulse;
  "overview.inbox": Inbox;
  "overview.snapshot": { agents: Agent[]; warnings: string[] };
  "overview.thread": Thread;
  "overview.mail": { mail: Letter[]; before?: number };
  "overview.timeline": Timeline;
  "overview.audience": { recipients: string[]; notices: Notice[] };
  "overview.mark_read": object;
  "log.log": { events: Event[]; more?: string; digest?: Digest };
  "roster.status": Status[];
  "pause.pause": object;
  "questions.open": { open?: Question[]; total?: number; owes?: Question[]; owes_total?: number; awaits?: Question[]; awaits_total?: number };
  "questions.resolve": object;
  "tasks.tasks": { tasks: Task[]; total: number };
  "tasks.assign": Receipt;
  "tasks.report": Receipt;
  "sending.send": Receipt;
  "sending.reply": Receipt;
  "retracting.retract": { told: string[]; withheld: string[] };
}
