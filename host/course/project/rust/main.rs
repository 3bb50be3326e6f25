#[allow(dead_code, reason = "`fixed` is there to compare your answer with")]
mod lesson;

fn main() -> winddown_sdk::Result {
    lesson::broken()
}
