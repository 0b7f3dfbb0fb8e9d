//! The project of the run: a history that grows on demand, with one commit that breaks one target.

use std::cell::Cell;
use std::fmt::Write as _;
use std::io::Write as _;
use std::process::Stdio;

use portbot_model::Status;
use portbot_testkit::Repository;

use super::Scale;
use super::rng::Rng;
use crate::user::User;

pub const PROJECT: &str = "jit";
pub const TARGETS: [&str; 2] = ["sound", "fragile"];
/// The port tasks from 1 to this are there from the start.
pub const FIRST_TASKS: u32 = 3;

/// The suite lasts long enough for a fault to meet it, and fails if the tree or the build is another commit's.
const CONFIG: &str = r#"
[project]
name = "jit"
repo = "upstream"
start = "r1"
poll = "500ms"
[ports.ia32]
files = ["ia32/**"]
[ports.x87]
files = ["x87/**"]
follows = ["ia32"]
[drafts]
enabled = false
[targets.sound]
emulator = "none"
check = "true"
[targets.fragile]
emulator = "none"
check = "true"
[build]
run = 'cp landing built && head -c 50000 /dev/zero >program && echo "built r$(cat built)."'
[[tests]]
name = "unit"
format = "tap"
run = '''
echo 1..2
cmp landing built && echo ok 1 fresh || echo not ok 1 fresh
sleep 0.25
[ $TARGET = fragile -a -e bug ] && echo not ok 2 fold || echo ok 2 fold
'''
"#;

/// The landings up to `last` that change ia32, and so open a task for x87.
pub fn owed(last: u32) -> impl Iterator<Item = u32> {
    (2..=last).filter(|landing| *landing <= FIRST_TASKS + 1 || landing % 8 == 0)
}

pub struct Upstream<'a> {
    user: &'a User,
    landed: Cell<u32>,
    /// The landing from which `unit/fold` fails on `fragile`.
    pub culprit: u32,
}

impl<'a> Upstream<'a> {
    pub fn new(user: &'a User, scale: &Scale, rng: &mut Rng) -> Self {
        user.write("portbot.toml", CONFIG);
        Repository::init(&user.path("upstream"));
        let commits = scale.jobs.div_ceil(2).max(16);
        let upstream =
            Self { user, landed: Cell::new(0), culprit: commits / 2 + rng.below(commits as usize / 4) as u32 };
        upstream.land(FIRST_TASKS + 3);
        upstream
    }

    pub fn landed(&self) -> u32 {
        self.landed.get()
    }

    pub fn jobs(&self) -> u32 {
        self.landed() * TARGETS.len() as u32
    }

    pub fn has_had(&self, scale: &Scale) -> bool {
        self.jobs() >= scale.jobs && self.landed() > self.culprit
    }

    pub fn expected_status(&self, landing: u32, target: &str) -> Status {
        if target == "fragile" && landing >= self.culprit { Status::Fail } else { Status::Pass }
    }

    pub fn land(&self, count: u32) {
        let before = self.landed.replace(self.landed() + count);
        let mut stream = String::new();
        for landing in before + 1..=before + count {
            let time = 1_700_000_000 + landing;
            writeln!(stream, "commit refs/heads/main\ncommitter developer <developer@example.org> {time} +0000")
                .unwrap();
            writeln!(stream, "data <<END\nChange {landing}\nEND").unwrap();
            if before > 0 && landing == before + 1 {
                writeln!(stream, "from refs/heads/main^0").unwrap();
            }
            for (path, text) in self.files_of(landing) {
                writeln!(stream, "M 644 inline {path}\ndata <<END\n{text}\nEND").unwrap();
            }
        }
        let mut git = self.user.program("git");
        let mut git = git.args(["-C", "upstream", "fast-import", "--quiet"]).stdin(Stdio::piped()).spawn().unwrap();
        git.stdin.take().unwrap().write_all(stream.as_bytes()).unwrap();
        assert!(git.wait().unwrap().success());
    }

    fn files_of(&self, landing: u32) -> Vec<(&'static str, String)> {
        let code = Vec::from_iter([0].into_iter().chain(owed(landing)).map(|at| format!("int slot{at} = {at};")));
        let mut files = vec![("landing", landing.to_string()), ("ia32/frames.c", code.join("\n"))];
        files.extend((landing == 1).then(|| ("x87/frames.c", code.join("\n"))));
        files.extend((landing == self.culprit).then(|| ("bug", String::new())));
        files
    }
}
