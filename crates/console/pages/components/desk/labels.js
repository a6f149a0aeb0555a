// How the queue and the case both name a case's customer, holder and due time.

import { session } from "../../lib/api.js";
import { shortId } from "../../lib/format.js";

/** @param {Escalation} escalation */
export function isMine({ status, holder }) {
  return status === "claimed" && holder?.id === session?.identity.id;
}

/** @param {Escalation} escalation A claim from before claims had holders has only a name. */
export function holderName({ holder, claimed_by }) {
  return holder?.name ?? claimed_by;
}

/** @param {Escalation} escalation */
export function customerName({ user_id, conversation_id }) {
  return user_id ?? `Guest ${shortId(conversation_id).split("…").at(-1)}`;
}

/** @param {Escalation} escalation */
export function dueInWords({ due_at }) {
  const minutes = (Date.parse(due_at) - Date.now()) / 60_000;
  const size = Math.abs(minutes);
  const span = size < 60 ? `${Math.ceil(size)} min` : `${Math.round(size / 60)} h`;
  return { text: minutes < 0 ? `Overdue by ${span}` : `Due in ${span}`, isOverdue: minutes < 0 };
}
