//! A shell in a scratch folder. Its `PATH` has only text tools and stand-ins, so nothing in it reaches a cluster.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use plimsoll_testbed::{free_port, wait_for};
use tempfile::TempDir;

use crate::page::repository;

const TOOLS: [&str; 9] = ["bash", "cat", "grep", "head", "jq", "openssl", "sed", "tail", "wc"];
const STAND_INS: [&str; 7] = ["cargo", "curl", "docker", "helm", "kubectl", "ln", "plimsoll"];
const BUILT: &str = "target/release/plimsoll";

pub struct Session {
    shell: Child,
    folder: TempDir,
    /// Where the quota service listens, in place of 8480.
    port: u16,
}

pub struct Ran {
    pub succeeded: bool,
    pub out: String,
    pub errors: String,
}

fn tool(name: &str) -> PathBuf {
    let found = env::split_paths(&env::var_os("PATH").unwrap()).map(|folder| folder.join(name)).find(|it| it.exists());
    found.unwrap_or_else(|| panic!("install {name}"))
}

fn furnish(folder: &Path) {
    let link = |target: PathBuf, name: &str| {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        symlink(target, folder.join(name)).unwrap();
    };
    ["examples", "deploy"].iter().for_each(|name| link(repository().join(name), name));
    TOOLS.iter().for_each(|name| link(tool(name), &format!("bin/{name}")));
    let scripts = fs::read_dir(repository().join("scripts")).unwrap();
    let scripts = scripts.map(|script| format!("scripts/{}", script.unwrap().file_name().display()));
    for name in STAND_INS.iter().map(|name| format!("bin/{name}")).chain(scripts).chain([BUILT.into()]) {
        link(repository().join("crates/plimsoll/tests/docs/stand-in"), &name);
    }
}

impl Session {
    pub fn start() -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        furnish(folder.path());
        let mut shell = Command::new(tool("bash"));
        shell.args(["-o", "pipefail", "-O", "expand_aliases"]).current_dir(&folder).env_clear();
        shell.env("PATH", folder.path().join("bin")).env("HOME", folder.path()).env("REPOSITORY", repository());
        shell.env("REAL_PLIMSOLL", env!("CARGO_BIN_EXE_plimsoll")).env("REAL_CURL", tool("curl"));
        shell.env("SERVICE", format!("127.0.0.1:{port}")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut session = Self { shell: shell.spawn().unwrap(), folder, port };
        session.run("trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT");
        session
    }

    pub fn parse_only(&mut self, only: bool) {
        self.run(&format!("export PARSE_ONLY={only}"));
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::write(self.folder.path().join(file), text).unwrap();
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.path().join(file)).unwrap()
    }

    /// A command in the background is taken for the quota service, and has succeeded once that listens.
    pub fn run(&mut self, command: &str) -> Ran {
        let mut ran = self.run_once(command);
        if command.trim_end().ends_with('&') {
            wait_for("the quota service", || {
                let listens = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok();
                ran.succeeded =
                    listens || self.status("[[ $PARSE_ONLY == false ]] && kill -0 $! 2>/dev/null || wait $!");
                listens || !ran.succeeded || !self.status("kill -0 $! 2>/dev/null")
            });
            ran.errors = self.read(".errors");
        }
        ran
    }

    fn run_once(&mut self, command: &str) -> Ran {
        // Fresh files, as a command in the background keeps the old ones open.
        [".out", ".errors"].iter().for_each(|file| drop(fs::remove_file(self.folder.path().join(file))));
        let succeeded = self.status(&format!("{{ {command}\n}} </dev/null >.out 2>.errors"));
        Ran { succeeded, out: self.read(".out"), errors: self.read(".errors") }
    }

    fn status(&mut self, command: &str) -> bool {
        writeln!(self.shell.stdin.as_mut().unwrap(), "{command}\necho $?").unwrap();
        let mut status = String::new();
        BufReader::new(self.shell.stdout.as_mut().unwrap()).read_line(&mut status).unwrap();
        assert!(!status.is_empty(), "the shell ended at: {command}");
        status == "0\n"
    }
}

impl Drop for Session {
    /// Waiting closes its input.
    fn drop(&mut self) {
        let _ = self.shell.wait();
    }
}
