// What the server answers. The Python side of these is in model/records.py and model/overview.py.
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
    agents: Record<string, Look & { advice: string }>;
    tasks: Record<string, Look>;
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
  warnings: string[];
  is_empty: boolean;
}

export interface Status {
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
}

export interface TaskInThread extends Task {
  may: string[];
  closed: Closing | null;
  needs: Link[];
  obstacles: Link[];
  followers: Link[];
  report: string | null;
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
  failure?: string;
  status?: number;
  signal?: number;
  denied?: string[];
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
  spent?: { turns: number; failed: number; last_failures?: Event[]; last_failures_total?: number; denied?: string[]; denied_total?: number; tokens?: number; cost?: number };
}

export interface Thread {
  id: string;
  opened: string;
  subject: string;
  messages: SentMessage[];
  events: Event[];
  reply: { id: string; recipients: string[] };
  question?: QuestionInThread;
  task?: TaskInThread;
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
  waited: Record<string, number>;
}

/** Each route, which is the name of an operation, with its result. */
export interface Routes {
  "pulse": Pulse;
  "inbox": Inbox;
  "snapshot": { agents: Agent[]; warnings: string[] };
  "thread": Thread;
  "mail": { mail: SentMessage[]; before?: number };
  "timeline": Timeline;
  "audience": { recipients: string[]; notices: Notice[] };
  "mark_read": object;
  "log": { events: Event[]; more?: string; digest?: Digest };
  "status": Status[];
  "pause": object;
  "open": { open?: Question[]; total?: number; owes?: Question[]; owes_total?: number; awaits?: Question[]; awaits_total?: number };
  "resolve": object;
  "tasks": { tasks: Task[]; total: number };
  "assign": Receipt;
  "report": Receipt;
  "send": Receipt;
  "reply": Receipt;
  "retract": { told: string[]; withheld: string[] };
}
