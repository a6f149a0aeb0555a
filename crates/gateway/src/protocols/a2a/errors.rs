//! Baton's problems as A2A errors. Each keeps its `code`, in the metadata of the error's `ErrorInfo`.

use std::collections::HashMap;

use ::a2a::{A2AError, FieldViolation, JsonRpcError, PROTOCOL_DOMAIN, TypedDetail, error_code, error_reason};
use baton_router::CONVERSATION_COMPLETED;

use crate::http::problem::Problem;

pub(super) enum Failure {
    Rpc(A2AError),
    /// A limit or an outage. It keeps its HTTP status and `Retry-After`, which clients and proxies act on.
    Http(Problem),
}

pub(super) type Outcome<T> = Result<T, Failure>;

impl Failure {
    pub fn into_rpc(self) -> JsonRpcError {
        match self {
            Failure::Rpc(error) => error.into(),
            Failure::Http(problem) => rpc_error(problem).into(),
        }
    }
}

fn rpc_error(problem: Problem) -> A2AError {
    let code = match (problem.status, problem.code.as_str()) {
        (_, "malformed_json") => error_code::PARSE_ERROR,
        (_, CONVERSATION_COMPLETED) => error_code::UNSUPPORTED_OPERATION,
        (404, _) => error_code::TASK_NOT_FOUND,
        (400 | 422, _) => error_code::INVALID_PARAMS,
        _ => error_code::INTERNAL_ERROR,
    };
    let metadata = HashMap::from([("code".to_owned(), problem.code)]);
    let mut details = vec![TypedDetail::error_info(error_reason(code), PROTOCOL_DOMAIN, Some(metadata))];
    if !problem.errors.is_empty() {
        let faults = problem.errors.into_iter();
        let violations = faults.map(|fault| FieldViolation { field: fault.field, description: fault.message });
        details.push(TypedDetail::bad_request(violations.collect()));
    }
    A2AError::new(code, problem.detail).with_details(details)
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Failure {
        match problem.status {
            408 | 413 | 429 | 503 => Failure::Http(problem),
            _ => Failure::Rpc(rpc_error(problem)),
        }
    }
}

impl From<baton_router::Error> for Failure {
    fn from(error: baton_router::Error) -> Failure {
        Problem::from(error).into()
    }
}

impl From<A2AError> for Failure {
    fn from(error: A2AError) -> Failure {
        Failure::Rpc(error)
    }
}
