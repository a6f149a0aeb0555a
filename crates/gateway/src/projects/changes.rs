//! What differs between two versions of a project: in their files, and in where data can go.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use baton_abl::Sources;
use baton_abl::flows::{AgentFlows, Flows};
use baton_router::ProjectSource;
use serde::{Deserialize, Serialize};
use similar::{ChangeTag, TextDiff};
use utoipa::{IntoParams, ToSchema};

use crate::access::AdminKey;
use crate::app::App;
use crate::http::extract::{Path, Query};
use crate::http::problem::ApiResult;

const MOST_LINES: usize = 10_000;
const CONTEXT_LINES: usize = 3;
/// Past this the changes are still right, but may show more lines than they need to.
const SEARCH_TIME: Duration = Duration::from_secs(2);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Baseline {
    /// The version to compare with. It may be the later one.
    since: i32,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Changes {
    /// Those that differ. A deploy's overrides of `[config]` are listed as a file named `--config`.
    files: Vec<FileChange>,
    /// False when lines past the first 10,000 are left out.
    complete: bool,
    /// What can reach each agent in this version and not in the other, in the form of the project's flows.
    #[schema(value_type = Vec<Object>)]
    new_flows: Vec<AgentFlows>,
    /// The reverse.
    #[schema(value_type = Vec<Object>)]
    closed_flows: Vec<AgentFlows>,
}

#[derive(Serialize, ToSchema)]
struct FileChange {
    path: String,
    /// added, removed or changed.
    status: &'static str,
    /// Each run of changed lines, with three lines around it.
    hunks: Vec<Vec<DiffLine>>,
}

#[derive(Serialize, ToSchema)]
struct DiffLine {
    /// added, removed or same.
    status: &'static str,
    /// Its number in the other version.
    before: Option<usize>,
    /// Its number in this version.
    after: Option<usize>,
    text: String,
}

fn files_of(ProjectSource { mut files, config }: ProjectSource) -> Sources {
    if !config.is_empty() {
        files.insert("--config".into(), config.iter().map(|(name, value)| format!("{name} = {value}\n")).collect());
    }
    files
}

fn diff_line(change: similar::Change<&str>) -> DiffLine {
    DiffLine {
        status: match change.tag() {
            ChangeTag::Equal => "same",
            ChangeTag::Delete => "removed",
            ChangeTag::Insert => "added",
        },
        before: change.old_index().map(|index| index + 1),
        after: change.new_index().map(|index| index + 1),
        text: change.value().trim_end_matches(['\r', '\n']).into(),
    }
}

/// The files that differ, and whether `room` was enough for their lines.
fn changed_files(before: &Sources, after: &Sources, mut room: usize) -> (Vec<FileChange>, bool) {
    let deadline = Instant::now() + SEARCH_TIME;
    let (mut files, mut is_complete) = (Vec::new(), true);
    for path in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let (status, old, new) = match (before.get(path), after.get(path)) {
            (Some(old), Some(new)) if old != new => ("changed", old.as_str(), new.as_str()),
            (None, Some(new)) => ("added", "", new.as_str()),
            (Some(old), None) => ("removed", old.as_str(), ""),
            _ => continue,
        };
        let diff = TextDiff::configure().deadline(deadline).diff_lines(old, new);
        let mut hunks = Vec::new();
        for group in diff.grouped_ops(CONTEXT_LINES) {
            let mut changes = group.iter().flat_map(|operation| diff.iter_changes(operation));
            let lines: Vec<DiffLine> = changes.by_ref().take(room).map(diff_line).collect();
            is_complete &= changes.next().is_none();
            room -= lines.len();
            if !lines.is_empty() {
                hunks.push(lines);
            }
        }
        files.push(FileChange { path: path.clone(), status, hunks });
    }
    (files, is_complete)
}

/// Compare a version with another
#[utoipa::path(get, path = "/v1/projects/{project}/versions/{version}/changes", security(("key" = ["admin"])), params(("project" = String, Path), ("version" = i32, Path), Baseline), responses((status = 200, body = Changes, description = "What going from `since` to this version changes.")))]
pub(crate) async fn compare_versions(
    State(app): State<App>,
    key: AdminKey,
    Path((project, version)): Path<(String, i32)>,
    Query(Baseline { since }): Query<Baseline>,
) -> ApiResult<Json<Changes>> {
    let tenant = &key.0.tenant;
    let alone = tenant.quota.lock_project_work().await;
    let (_, before) = app.router.version_source(tenant.id, &project, since).await?;
    let (_, after) = app.router.version_source(tenant.id, &project, version).await?;
    let most_bytes = app.router.largest_project();
    let compare = move || {
        let _alone = alone;
        let flows = |source: &ProjectSource| Flows::of(&source.compile_within(most_bytes).program, None);
        let (old, new) = (flows(&before), flows(&after));
        let (new_flows, closed_flows) = (new.clone().new_since(&old), old.new_since(&new));
        let (files, complete) = changed_files(&files_of(before), &files_of(after), MOST_LINES);
        Changes { files, complete, new_flows, closed_flows }
    };
    Ok(Json(tenant.quota.compute(compare).await?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sources(files: &[(&str, &str)]) -> Sources {
        files.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect()
    }

    #[test]
    fn only_the_files_that_differ_are_listed_and_lines_stop_at_the_limit() {
        let before = sources(&[("edited", "1\n2\n3\n4\n5\n"), ("gone", "x\n"), ("kept", "k\n")]);
        let after = sources(&[("edited", "1\n2\n3\n4\nfive\n"), ("kept", "k\n"), ("new", "y\r\n")]);
        let (files, is_complete) = changed_files(&before, &after, 7);
        let listed = Vec::from_iter(files.iter().map(|file| (file.path.as_str(), file.status)));
        assert_eq!(listed, [("edited", "changed"), ("gone", "removed"), ("new", "added")]);
        let lines = Vec::from_iter(files[0].hunks[0].iter().map(|line| (line.before, line.after, line.text.as_str())));
        assert_eq!(lines[0], (Some(2), Some(2), "2"));
        assert_eq!(lines[3..], [(Some(5), None, "5"), (None, Some(5), "five")]);
        assert_eq!(files[2].hunks[0][0].text, "y");
        assert!(is_complete);

        let (files, is_complete) = changed_files(&before, &after, 6);
        assert!(files[2].hunks.is_empty() && !is_complete);
    }
}
