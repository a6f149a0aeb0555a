// The parts of the API that only admins read.

type DiffLine = { status: "added" | "removed" | "same"; before: number | null; after: number | null; text: string };
type FileChange = { path: string; status: "added" | "removed" | "changed"; hunks: DiffLine[][] };
type Changes = { files: FileChange[]; complete: boolean; new_flows: AgentFlows[]; closed_flows: AgentFlows[] };
type VersionSource = Version & { files: Record<string, string>; config: Json };

type ApiKey = { id: string; role: string; name: string; created_at: string };
type Secret = { name: string; updated_at: string };

interface Model {
  name: string;
  model: string;
  url: string | null;
  has_api_key: boolean;
  prices: Record<"input" | "output" | "cached" | "cache_write", number | null> | null;
}

interface Provider {
  issuer: string;
  client_id: string;
  has_client_secret: boolean;
  redirect_uri: string;
  scopes: string[];
  groups_claim: string;
  roles: Record<Session["role"], string[]>;
  updated_at: string;
}

interface AuditEntry {
  id: string;
  at: string;
  actor: string;
  actor_name: string | null;
  action: string;
  subject: string;
  subject_name: string | null;
  details: Json;
}
