//! What the default planner says to its model.

use std::fmt::Write;
use std::sync::Arc;

use crate::Form;
use crate::Goal;
use crate::{Question, Source};

const PRINCIPLES: &str = "You are a planner. You split a goal among agents, and do none of the \
work yourself. Reply with one JSON object and nothing else.

- A simple goal gets one worker. More agents cost more, so use them only where they help.
- A complex goal gets workers that run in parallel on parts that do not overlap; for each worker, \
an adversarial judge that reads it and hunts for its faults; and one synth that reads every \
worker and judge and writes the final answer.
- An agent sees the goal, its own instructions and the outputs that it reads, and nothing else. \
Say exactly what it should do and what its answer should hold.
- Give each agent the fewest tools that it needs: none to think or write text, and none that \
change files unless the goal asks for changes. No two parallel agents may change one file.
- Ids are short and unique. Labels have at most 24 characters.";

const PHASES: &str = r#"Phases run in order. `inputsFrom` may name only agents of earlier phases.
{"phases": [
 {"title": "Work", "agents": [{"id": "w1", "label": "...", "role": "worker", "tools": [], "prompt": "..."}]},
 {"title": "Verify", "agents": [{"id": "j1", "label": "...", "role": "judge", "inputsFrom": ["w1"], "prompt": "..."}]},
 {"title": "Synthesise", "agents": [{"id": "s", "label": "...", "role": "synth", "inputsFrom": ["w1", "j1"], "prompt": "..."}]}]}"#;

const TASKS: &str = r#"A task starts when those in its `dependsOn` have ended, and reads their outputs. Cycles are not allowed.
{"tasks": [
 {"id": "w1", "label": "...", "role": "worker", "tools": [], "goal": "..."},
 {"id": "j1", "label": "...", "role": "judge", "dependsOn": ["w1"], "goal": "..."},
 {"id": "s", "label": "...", "role": "synth", "dependsOn": ["w1", "j1"], "goal": "..."}]}
A task with a clear test of success may add "acceptance": {"type": "llm-judge", "rubric": "..."}, and is then redone until it passes."#;

const ANOTHER_ROUND: &str = r#"Above is what the agents have given so far. If the judges found nothing new that needs more work, reply {"done": true}. Otherwise plan one more round, for the open findings only. Its agents may read the earlier ones, and need new ids. End it with a synth that also reads the earlier final answer, and writes the whole answer anew."#;

pub(super) fn request(goal: &Goal) -> Question {
    let shape = match goal.form {
        Form::Phases => PHASES,
        Form::Tasks => TASKS,
    };
    let room = goal.max_agents.saturating_sub(goal.results.len());
    let (tools, advice) = (&goal.tools, goal.advice.as_deref().unwrap_or_default());
    let mut prompt = format!("The goal:\n{}", goal.text);
    if goal.round > 1 {
        let _ = write!(prompt, "\n\n{ANOTHER_ROUND}");
    }
    Question {
        system: format!(
            "{PRINCIPLES}\n- There may be at most {room} agents. The tools are {tools:?}.\n{advice}\n{shape}"
        ),
        inputs: goal.results.clone(),
        prompt,
    }
}

pub(super) fn repair(goal: &Goal, reply: &Arc<str>, faults: &[String]) -> Question {
    let mut question = request(goal);
    question.inputs.push(Source::new("your last reply", reply.clone()));
    let _ = write!(
        question.prompt,
        "\n\nYour last reply cannot be used:\n- {}\nReply with the whole corrected JSON object.",
        faults.join("\n- ")
    );
    question
}
