//! What must be captured for a filter, beyond what the lines show.

use sysbeam_abi::Field;

use crate::check::Check;
use crate::expression::Logic;

/// The most bytes of one buffer or string that are captured for a filter's sake.
const SEARCH_LIMIT: u64 = 64 << 10;

/// Gives `search` each argument of which the tree needs more than `limit` captures, with the bytes
/// that it needs of each text.
pub fn find(tree: &Logic<Check>, limit: u64, search: &mut impl FnMut(&'static Field, u64)) {
    // In `syscall == write && buf ~ "*x*"`, no other call has to bring its buffer.
    if tree.evaluate(&mut |_| None).is_some() {
        return;
    }
    match tree {
        Logic::All(parts) | Logic::Any(parts) => {
            parts.iter().for_each(|part| find(part, limit, search))
        }
        Logic::Not(inner) => find(inner, limit, search),
        Logic::Test(Check::Text { field, pattern, .. }) => {
            let prefix_decides = pattern.is_exact() || pattern.is_only_prefix();
            let bytes =
                if prefix_decides { pattern.prefix().len().max(1) as u64 } else { SEARCH_LIMIT };
            if field
                .ty
                .contains(&mut |ty| ty.is_limited_list() || bytes > limit && ty.is_limited_text())
            {
                search(field, bytes);
            }
        }
        Logic::Test(Check::Path { lists, .. }) => lists.iter().for_each(|field| search(field, 0)),
        Logic::Test(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use sysbeam_abi::Abi;
    use sysbeam_plan::layout::MAX_STEPS;
    use sysbeam_plan::{Capture, Naming, Plan, Search, Selection, planned_calls};
    use sysbeam_text::Glob;

    use crate::{CallFilter, Criteria, Expression};

    fn searches(calls: &str, criteria: Criteria) -> Vec<String> {
        let abi = Abi::HOST[0];
        let filter = CallFilter::new(criteria, Selection::parse(calls).unwrap(), &[abi]).unwrap();
        let describe = |it: &Search| {
            let call = abi.table().call(it.number.into()).unwrap();
            format!("{} {} {}", call.name, it.argument.name, it.limit)
        };
        let own = filter.searches(32).into_iter().filter(|it| it.abi == abi);
        let mut found: Vec<String> = own.map(|it| describe(&it)).collect();
        found.sort();
        found
    }

    fn of_expression(text: &str) -> Vec<String> {
        let expressions = vec![(Selection::all(), Expression::parse(text).unwrap())];
        let calls = "read,write,writev,openat,execve,setsockopt";
        searches(calls, Criteria { expressions, ..Criteria::default() })
    }

    #[test]
    fn only_what_a_text_needs_is_searched() {
        assert_eq!(
            of_expression("data ~ '*x*'"),
            ["read buf 65536", "write buf 65536", "writev vec 65536"]
        );
        assert_eq!(of_expression("syscall == write && buf ~ '*x*'"), ["write buf 65536"]);
        assert_eq!(of_expression("argv == '-v'"), ["execve argv 2"]);
        let long = format!("syscall == read && buf ~ '{}*'", "x".repeat(40));
        assert_eq!(of_expression(&long), ["read buf 40"]);
        assert!(of_expression("buf ~ 'GET *' || fd ~ '*x*' || filename ~ '*x*'").is_empty());
    }

    #[test]
    fn a_path_needs_only_the_lists_of_descriptors() {
        let criteria = Criteria { paths: vec![Glob::exact(b"/x")], ..Criteria::default() };
        assert_eq!(searches("write,writev,openat,pselect6,ppoll", criteria), ["ppoll ufds 0"]);
    }

    #[test]
    fn a_search_of_every_argument_fits_the_machine() {
        let of_call = |(abi, number, call): (_, _, &'static sysbeam_abi::Call)| {
            let arguments = call.arguments.shown_fields();
            arguments.map(move |argument| Search { abi, number, argument, limit: 1 << 16 })
        };
        let searches: Vec<Search> = planned_calls().flat_map(of_call).collect();
        let capture = Capture { limit: 32, verbose: true, naming: Naming::Everything };
        let plan = Plan::compile_each(&Selection::all(), |_, _| Some(capture), &searches);
        assert!(plan.steps.len() < MAX_STEPS, "{} steps", plan.steps.len());
    }
}
