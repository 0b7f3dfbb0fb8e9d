//! A process that is killed and started again and again, with one log for all of its lives.

use std::cell::RefCell;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};

const LINES_ON_FAILURE: usize = 25;

pub struct Node {
    command: RefCell<Command>,
    child: RefCell<Option<Child>>,
    log: PathBuf,
    /// Ends it and all of its children at once.
    fatal: Signal,
}

impl Node {
    pub fn new(mut command: Command, log: &Path, fatal: Signal) -> Self {
        File::create(log).unwrap();
        let file = File::options().append(true).open(log).unwrap();
        command.stdout(file.try_clone().unwrap()).stderr(file);
        Self { command: command.into(), child: None.into(), log: log.to_owned(), fatal }
    }

    pub fn start(&self, variables: &[(&str, &str)]) {
        let child = self.command.borrow_mut().envs(variables.iter().copied()).spawn().unwrap();
        self.child.replace(Some(child));
    }

    pub fn signal(&self, signal: Signal) {
        if !self.has_died() {
            self.child.borrow().iter().for_each(|child| kill_process(Pid::from_child(child), signal).unwrap());
        }
    }

    pub fn end(&self, signal: Signal) {
        self.signal(signal);
        self.child.take().into_iter().for_each(|mut child| drop(child.wait()));
    }

    /// Whether it has ended without being told to.
    pub fn has_died(&self) -> bool {
        self.child.borrow_mut().as_mut().is_some_and(|child| child.try_wait().unwrap().is_some())
    }

    pub fn assert_alive(&self) {
        assert!(!self.has_died(), "a process ended by itself; see {}", self.log.display());
    }

    pub fn log_length(&self) -> u64 {
        self.log.metadata().unwrap().len()
    }

    pub fn log_from(&self, start: u64) -> String {
        let mut file = File::open(&self.log).unwrap();
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.end(self.fatal);
        if std::thread::panicking() {
            let log = self.log_from(0);
            let lines: Vec<&str> = log.lines().collect();
            let last = lines[lines.len().saturating_sub(LINES_ON_FAILURE)..].join("\n");
            println!("--- the end of {}\n{last}", self.log.display());
        }
    }
}
