//! A SeaweedFS of the test's own, on loopback, that asks for credentials as any S3 server does.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use futures_util::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::{ObjectStore, ObjectStoreExt};
use portbot_store::LogStore;
use portbot_testkit::eventually;
use tempfile::TempDir;

const BUCKET: &str = "portbot";
const IDENTITIES: &str = r#"{"identities": [{"name": "server", "actions": ["Admin", "Read", "Write", "List"],
    "credentials": [{"accessKey": "key", "secretKey": "secret"}]}]}"#;

pub struct S3Server {
    process: Child,
    endpoint: String,
    _folder: TempDir,
}

impl S3Server {
    pub async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("s3.json"), IDENTITIES).unwrap();
        let parts = ["s3", "master", "volume", "filer"];
        let options = parts.iter().flat_map(|part| [format!("-{part}.port"), format!("-{part}.port.grpc")]);
        let ports: Vec<_> = options.map(|option| (option, TcpListener::bind("127.0.0.1:0").unwrap())).collect();
        let endpoint = format!("http://{}", ports[0].1.local_addr().unwrap());
        let ports = Vec::from_iter(
            ports.into_iter().map(|(name, free)| format!("{name}={}", free.local_addr().unwrap().port())),
        );
        let mut weed = Command::new("weed");
        weed.args([
            "-logtostderr",
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
        ]);
        weed.args(["-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.minFreeSpace=1MiB"]);
        weed.args(["-s3", "-s3.ip.bind=127.0.0.1", "-s3.config=s3.json", "-s3.port.iceberg=0"]).args(ports);
        weed.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]).current_dir(&folder);
        let process =
            weed.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("SeaweedFS's `weed` is on the PATH");
        let server = Self { process, endpoint, _folder: folder };
        // A bucket is made on its first object.
        let bucket = server.bucket();
        let probe = "probe".into();
        eventually("S3 answers", async || bucket.put(&probe, "probe".into()).await.ok()).await;
        bucket.delete(&probe).await.unwrap();
        server
    }

    fn settings<'a>(&'a self, secret: &'a str) -> [(&'a str, &'a str); 4] {
        [
            ("endpoint", &self.endpoint),
            ("aws_allow_http", "true"),
            ("access_key_id", "key"),
            ("secret_access_key", secret),
        ]
    }

    fn bucket(&self) -> impl ObjectStore + use<> {
        let set =
            |builder: AmazonS3Builder, (key, value): (&str, &str)| builder.with_config(key.parse().unwrap(), value);
        self.settings("secret").into_iter().fold(AmazonS3Builder::new().with_bucket_name(BUCKET), set).build().unwrap()
    }

    pub fn log_store(&self, folder: &str, secret: &str) -> Option<LogStore> {
        Some(LogStore::open_with(&format!("s3://{BUCKET}/{folder}"), self.settings(secret)).unwrap())
    }

    /// The content of each object in a folder.
    pub async fn objects(&self, folder: &str) -> Vec<Vec<u8>> {
        let bucket = self.bucket();
        let mut contents = Vec::new();
        for object in bucket.list(Some(&folder.into())).try_collect::<Vec<_>>().await.unwrap() {
            if let Ok(found) = bucket.get(&object.location).await {
                contents.extend(found.bytes().await.ok().map(Vec::from));
            }
        }
        contents
    }
}

impl Drop for S3Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
