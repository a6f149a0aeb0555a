// What is being written at the desk. It outlasts a reload, but not its tab or a sign-out.

const PREFIX = "baton-draft ";

/**
 * @param {string} id The case.
 * @param {string} field
 * @returns {Draft}
 */
export function draftOf(id, field) {
  const key = `${PREFIX}${id} ${field}`;
  return {
    read: () => sessionStorage.getItem(key) ?? "",
    write: (text) => (text ? sessionStorage.setItem(key, text) : sessionStorage.removeItem(key)),
  };
}

/** @returns {Set<string>} */
export function casesWithDrafts() {
  const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX));
  return new Set(keys.map((key) => key.slice(PREFIX.length).split(" ")[0]));
}

/** @param {string} [id] The case. Unless it is given, all drafts go. */
export function forgetDrafts(id = "") {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX + id)) sessionStorage.removeItem(key);
}

/** @param {string} identity Who is signed in. Drafts outlast a session that expired, but not for the next person. */
export function keepDraftsOf(identity) {
  if (sessionStorage.getItem("baton-writer") !== identity) forgetDrafts();
  sessionStorage.setItem("baton-writer", identity);
}
