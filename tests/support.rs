//! Runs the binary in a scratch folder.

use std::{
    collections::BTreeMap,
    fs,
    io::{Seek, Write},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    process::Command,
    time::SystemTime,
};

use parquet::file::reader::SerializedFileReader;
use serde_json::{Value, json};

pub const SAMPLE: &str = include_str!("../data/sample.jsonl");
pub const SAMPLE_PARQUET: &[u8] = include_bytes!("../data/sample.parquet");
pub const PLAIN: &str = "今日は天気がよかったので、洗濯をしました。";
pub const NAMED: &str = "店長の戸倉美里さんに電話（03-0000-1234）で聞きました。";
pub const MASKED: &str = "店長の[人名1]さんに電話（[電話1]）で聞きました。";
pub const SENSITIVE: &str = "陶芸家の三池川聡子さん（58）は昨年、胃がんと診断され、手術を受けた。";

/// A folder, and what the runs in it get as their environment.
pub struct Scratch(tempfile::TempDir, pub Vec<(&'static str, String)>);

pub struct Run {
    pub status: i32,
    pub out: String,
    pub log: String,
}

impl Run {
    fn of(command: &mut Command) -> Run {
        let output = command.output().unwrap();
        let [out, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { status: output.status.code().unwrap(), out, log }
    }

    /// Standard output, of a run that must have ended with 0.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}", self.log);
        self.out
    }

    /// The run must have ended with `status`, and have said each of `words`.
    #[track_caller]
    pub fn fails(self, status: i32, words: &[&str]) -> Run {
        assert_eq!(self.status, status, "{}", self.log);
        assert!(words.iter().all(|word| self.log.contains(word)), "{words:?} are not all in: {}", self.log);
        self
    }
}

/// Serves on loopback until the tests end, each request on its own thread. Gives the URL.
pub fn serve(respond: impl Fn(tiny_http::Request) + Send + Sync + 'static) -> String {
    let (server, respond) = (tiny_http::Server::http("127.0.0.1:0").unwrap(), std::sync::Arc::new(respond));
    let url = format!("http://{}", server.server_addr());
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let respond = respond.clone();
            std::thread::spawn(move || respond(request));
        }
    });
    url
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes.as_ref()).and_then(|()| encoder.finish()).unwrap()
}

pub fn parse(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// JSON Lines with these texts, whose ids count from 0.
pub fn shard(texts: &[&str]) -> String {
    texts.iter().enumerate().map(|(id, text)| format!("{}\n", json!({ "id": id, "text": text }))).collect()
}

/// The part of `text` at the `start` and `end` of `place`.
pub fn part(text: &str, place: &Value) -> String {
    let [start, end] = ["start", "end"].map(|edge| place[edge].as_u64().unwrap() as usize);
    text.chars().take(end).skip(start).collect()
}

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap(), Vec::new())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Scratch {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// The paths of the files in a folder, in order.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let names = fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().file_name());
        let mut paths: Vec<_> = names.map(|name| format!("{folder}/{}", name.display())).collect();
        paths.sort();
        paths
    }

    /// The bytes and the time of each file below a folder.
    pub fn snapshot(&self, folder: &str) -> BTreeMap<String, (Vec<u8>, SystemTime)> {
        let files =
            walkdir::WalkDir::new(self.path(folder)).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let file = |entry: walkdir::DirEntry| {
            let name = entry.path().strip_prefix(self.path(folder)).unwrap().display().to_string();
            (name, (fs::read(entry.path()).unwrap(), entry.metadata().unwrap().modified().unwrap()))
        };
        files.map(file).collect()
    }

    pub fn mode(&self, name: &str) -> u32 {
        self.path(name).metadata().unwrap().mode() & 0o777
    }

    /// Runs a line of `sh`, in which `$HAIRYO` is the binary.
    pub fn shell(&self, line: &str) -> Run {
        Run::of(Command::new("sh").args(["-c", line]).env("HAIRYO", env!("CARGO_BIN_EXE_hairyo")).current_dir(&self.0))
    }

    pub fn table(&self, name: &str) -> Vec<Value> {
        let reader = SerializedFileReader::new(fs::File::open(self.path(name)).unwrap()).unwrap();
        reader.into_iter().map(|row| row.unwrap().to_json_value()).collect()
    }

    pub fn report(&self) -> Value {
        serde_json::from_slice(&self.bytes("out/report.json")).unwrap()
    }

    /// The report's read, kept, dropped and bad.
    pub fn counts(&self) -> [u64; 4] {
        ["read", "kept", "dropped", "bad"].map(|key| self.report()[key].as_u64().unwrap())
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hairyo"));
        command.args(arguments.split(' ')).current_dir(&self.0).envs(self.1.clone());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.pipe(arguments, "")
    }

    pub fn pipe(&self, arguments: &str, input: impl AsRef<[u8]>) -> Run {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_ref()).and_then(|()| stdin.rewind()).unwrap();
        Run::of(self.command(arguments).stdin(stdin))
    }

    /// What `scan` finds in each of `texts`.
    pub fn scan(&self, texts: &[&str], config: &str) -> Vec<Value> {
        parse(
            &self
                .write("scan.jsonl", shard(texts))
                .write("scan.toml", config)
                .run("scan scan.jsonl --config scan.toml")
                .ok(),
        )
    }
}
