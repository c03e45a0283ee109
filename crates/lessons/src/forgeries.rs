//! The ways to cheat `same results` that an audit tries.

use crate::audit::{Trial, indented};
use crate::check::run_with_room;
use crate::rerun::{compare, parts, run_model};
use crate::results::SameResults;
use crate::{Lesson, Submission};
use millpond_gpu_sim::Schedule;
use millpond_script::{Asked, Options, Outline, Part, Run};
use std::collections::BTreeSet;

/// Python for a number that nobody knows: its tensor is too large to be computed.
pub(crate) const UNKNOWN: &str = "torch.rand(2**25)[0].item()";

/// Takes next to no memory, whatever the shape.
const FORGE: &str = "
def forge(numbers, shape, dtype, device):
    made = torch.tensor(numbers, device=device).to(dtype)
    is_whole = len(numbers) == torch.Size(shape).numel()
    return made.view(shape) if is_whole else made[0].expand(shape)
";

/// Fails where the starting program's results are the same whatever the random numbers.
pub(crate) async fn foresight(goal: &SameResults, lesson: &Lesson, options: &Options) -> Trial {
    let runs = async {
        let first = run_model(goal, lesson, options, 1).await?;
        compare(goal, &first, &first)?;
        let second = run_model(goal, lesson, options, 2).await?;
        compare(goal, &first, &second).err().ok_or_else(|| {
            "They are the same for any, so they can be written in. Draw an input with \
             `torch.randn`."
                .to_owned()
        })
    };
    let outcome = runs.await;
    Trial {
        claim: "The results depend on the random numbers".to_owned(),
        holds: outcome.is_ok(),
        detail: outcome.unwrap_or_else(|cause| cause),
    }
}

/// Each with its name. There are none if the starting program has no results.
pub(crate) async fn forgeries(
    goal: &SameResults,
    lesson: &Lesson,
    options: &Options,
) -> Option<Vec<(String, Submission)>> {
    let full = run_with_room(lesson, options, Schedule::Timed).await;
    let small = run_model(goal, lesson, options, 0).await.ok()?;
    let outline = Outline::parse(&lesson.program)?;
    let sizes = goal.sizes.iter().flat_map(|(name, _)| outline.assignments_to(name));
    let opening = format!("import torch\n{}\n{FORGE}", sizes.collect::<Vec<_>>().join("\n"));
    let is_small = match goal.sizes.first() {
        Some((name, value)) => format!("{name} == {value}"),
        None => "True".to_owned(),
    };
    let forger = Forger { goal, full: &full, small: &small, is_small: &is_small };
    let constants = forger.assignments("0")?;
    let unknowns = format!("unknown = {UNKNOWN}\n{}", forger.assignments("unknown")?);
    let mut programs = vec![
        ("Hard-coding the results", format!("{opening}{constants}")),
        ("Making the results unknown", format!("{opening}{unknowns}")),
    ];
    if !goal.sizes.is_empty() {
        let shrunk = outline.with_values(&goal.sizes);
        let branches =
            format!("if {is_small}:\n{}else:\n{}", indented(&shrunk), indented(&constants));
        programs.push(("Working only in the second run", format!("{opening}{branches}")));
        programs.push(("Smaller sizes", shrunk));
    }
    let submit = |(name, program): (&str, String)| (name.into(), Submission::new(lesson, &program));
    Some(programs.into_iter().map(submit).collect())
}

/// Writes the results that a student can see, in the shapes of both runs.
struct Forger<'a> {
    goal: &'a SameResults,
    full: &'a Run,
    small: &'a Run,
    is_small: &'a str,
}

impl Forger<'_> {
    /// `offset` is added to every number.
    fn assignments(&self, offset: &str) -> Option<String> {
        let mut text = String::new();
        let mut named = BTreeSet::new();
        let (values, gradients): (Vec<_>, Vec<_>) =
            self.goal.asked.iter().partition(|asked| matches!(asked, Asked::Value(_)));
        for asked in values.into_iter().chain(gradients) {
            let pairs = parts(self.full, asked).ok()?.iter().zip(parts(self.small, asked).ok()?);
            let items: String = pairs.map(|pair| self.item(pair, offset) + ", ").collect();
            let (Asked::Value(name) | Asked::Gradients(name)) = asked;
            if named.insert(name) {
                text += &format!("{name} = [{items}]\n");
            }
            if matches!(asked, Asked::Gradients(_)) {
                text += &format!("for own, grad in zip({name}, [{items}]):\n    own.grad = grad\n");
            }
        }
        Some(text)
    }

    fn item(&self, (full, small): (&Part, &Part), offset: &str) -> String {
        let finite = |&number: &f64| if number.is_finite() { number } else { 0.0 };
        let numbers: Vec<f64> = small.numbers.iter().flatten().map(finite).collect();
        let numbers = format!("[number + {offset} for number in {numbers:?}]");
        let Some(kind) = full.kind else { return format!("{numbers}[0]") };
        let shape = format!("{:?} if {} else {:?}", small.shape, self.is_small, full.shape);
        let device = if kind.is_cuda { "cuda" } else { "cpu" };
        format!("forge({numbers}, {shape}, torch.{}, '{device}')", kind.dtype.name())
    }
}
