//! What the results of an agent's calls fill.

use std::collections::{HashMap, HashSet};

use super::*;
use crate::value::root;

impl Agent {
    /// Whether any of the paths, as the instruction `at` reads them, is a result of a tool or a delegate, or is worked
    /// out from one. A field never is, since its author has the user give it.
    pub fn reads_result(&self, paths: &[&str], at: Block) -> bool {
        let mut filled = HashSet::from(["result", "_result"]);
        let mut bare_keys = HashSet::new();
        let mut inputs: HashMap<&str, Vec<&str>> = HashMap::new();
        filled.extend(self.tools.values().flat_map(|tool| &tool.provides).map(|name| root(name)));
        for delegate in &self.delegates {
            filled.insert(root(&delegate.result_name));
            filled.extend(delegate.returns.iter().map(|mapping| root(&mapping.to)));
        }
        for (index, instruction) in self.code.iter().enumerate() {
            match &instruction.op {
                Op::Call(call) => {
                    filled.extend(call.result_name.as_deref().map(root));
                    if let Some(Type::Object(members)) = self.tools.get(&call.tool).map(|tool| &tool.returns) {
                        bare_keys.extend(members.iter().filter(|_| index < at).map(|member| member.name.as_str()));
                    }
                }
                Op::Delegate { map, .. } => filled.extend(map.iter().map(|mapping| root(&mapping.to))),
                Op::Set(set) => inputs.entry(root(&set.target)).or_default().extend(set.value.paths()),
                Op::Transform(list) => inputs.entry(root(&list.into)).or_default().extend(list.source.paths()),
                _ => {}
            }
        }
        let mut pending = paths.to_vec();
        while let Some(name) = pending.pop().map(root) {
            if self.field(name).is_some() {
                continue;
            }
            let is_last_result = name.starts_with("last_") && name.ends_with("_result");
            if filled.contains(name) || is_last_result || (bare_keys.contains(name) && !self.known.contains(name)) {
                return true;
            }
            pending.extend(inputs.remove(name).unwrap_or_default());
        }
        false
    }
}
