//! The stores' clients, from `object_store`. All async code is here.

use std::collections::{BTreeMap, HashMap};
use std::error::Error as _;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::Either;
use futures_util::{StreamExt, TryStreamExt, future, stream};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path as Key;
use object_store::{
    ClientOptions, Error, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    UpdateVersion,
};
use tokio::runtime::Runtime;

use super::credentials::{Cloud, Means};
use super::object::{If, Object, Version, has_given_up, refusal};
use super::url::Url;
use super::{PerProcess, locked};

/// For a whole request. The client then tries again, ten times within three minutes.
const TIMEOUT: Duration = Duration::from_secs(60);
/// How often a request looks whether the program has been interrupted.
const GLANCE: Duration = Duration::from_millis(200);
/// Each keeps its buffers.
const IDLE_CONNECTIONS: usize = 16;
const GCLOUD_LOGIN: &str = ".config/gcloud/application_default_credentials.json";

static CLIENTS: PerProcess<Mutex<Clients>> = PerProcess::new();

#[derive(Default)]
struct Clients {
    runtime: Option<&'static Runtime>,
    /// By scheme and bucket.
    stores: HashMap<(String, String), Store>,
}

#[derive(Clone)]
struct Store {
    objects: Arc<dyn ObjectStore>,
    /// A web server has none, and is only read.
    uploads: Option<Arc<dyn MultipartStore>>,
}

struct Remote {
    runtime: &'static Runtime,
    store: Store,
    key: Key,
}

pub(super) fn connect(url: Url, may_ask_instance: bool) -> io::Result<Arc<dyn Object>> {
    let mut clients = locked(CLIENTS.get());
    let runtime = match clients.runtime {
        Some(runtime) => runtime,
        None => *clients.runtime.insert(Box::leak(Box::new(start()?))),
    };
    let name = (url.scheme.clone(), url.bucket.clone());
    let store = match clients.stores.get(&name) {
        Some(store) => store.clone(),
        None => Store::new(&url, may_ask_instance)?,
    };
    clients.stores.insert(name, store.clone());
    let key =
        if store.uploads.is_some() { Key::parse(url.key) } else { Key::from_url_path(url.key) };
    Ok(Arc::new(Remote { runtime, store, key: key.map_err(|error| explain(error.into()))? }))
}

fn start() -> io::Result<Runtime> {
    // This fails only if the program around the engine has chosen already.
    #[allow(
        deprecated,
        reason = "it lacks post-quantum key exchange, but the other is a second C library"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(4));
    tokio::runtime::Builder::new_multi_thread().worker_threads(threads.min(8)).enable_all().build()
}

impl Store {
    fn new(Url { scheme, bucket, .. }: &Url, may_ask_instance: bool) -> io::Result<Store> {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let home = std::env::var_os("HOME").map(std::path::PathBuf::from);
        let means = Means {
            variables: variables.collect(),
            has_gcloud_login: home.is_some_and(|home| home.join(GCLOUD_LOGIN).exists()),
            may_ask_instance,
        };
        let options = ClientOptions::new()
            .with_timeout(TIMEOUT)
            .with_pool_max_idle_per_host(IDLE_CONNECTIONS);
        // The three builders have the same methods, but no trait.
        macro_rules! store {
            ($cloud:expr, $builder:expr) => {{
                let settings = $cloud.settings(&means);
                let settings = settings.map_err(|why| refusal(ErrorKind::PermissionDenied, why))?;
                let builder = settings
                    .iter()
                    .filter_map(|(name, value)| Some((name.parse().ok()?, value)))
                    .fold($builder.with_client_options(options), |it, (key, value)| {
                        it.with_config(key, value)
                    });
                let store = builder.with_url(format!("{scheme}://{bucket}")).build();
                let store = Arc::new(store.map_err(explain)?);
                Ok(Store { objects: store.clone(), uploads: Some(store) })
            }};
        }
        match scheme.as_str() {
            "s3" => store!(Cloud::Amazon, AmazonS3Builder::new()),
            "gs" => store!(Cloud::Google, GoogleCloudStorageBuilder::new()),
            "az" => store!(Cloud::Azure, MicrosoftAzureBuilder::new()),
            _ => {
                let server = HttpBuilder::new()
                    .with_url(format!("{scheme}://{bucket}"))
                    .with_client_options(options.with_allow_http(scheme == "http"));
                Ok(Store { objects: Arc::new(server.build().map_err(explain)?), uploads: None })
            }
        }
    }
}

impl Remote {
    fn wait<T>(&self, request: impl Future<Output = Result<T, Error>>) -> io::Result<T> {
        let given_up = async {
            while !has_given_up() {
                tokio::time::sleep(GLANCE).await;
            }
        };
        let (request, given_up) = (pin!(request), pin!(given_up));
        match self.runtime.block_on(future::select(request, given_up)) {
            Either::Left((answer, _)) => answer.map_err(explain),
            Either::Right(_) => Err(refusal(
                ErrorKind::Other,
                "the job was interrupted, and the store has not answered in time",
            )),
        }
    }

    fn fetch(&self, options: GetOptions, mut buffer: Vec<u8>) -> io::Result<(Bytes, Version)> {
        self.wait(async {
            let reply = self.store.objects.get_opts(&self.key, options).await?;
            let version = version(reply.meta.clone());
            let mut pieces = reply.into_stream();
            while let Some(piece) = pieces.try_next().await? {
                buffer.extend_from_slice(&piece);
            }
            Ok((buffer.into(), version))
        })
    }

    fn uploads(&self) -> io::Result<&dyn MultipartStore> {
        let problem = "a web server can only give single files, and takes none";
        self.store.uploads.as_deref().ok_or_else(|| refusal(ErrorKind::Unsupported, problem))
    }

    /// Its store, if that is a bucket.
    fn bucket(&self) -> io::Result<&Arc<dyn ObjectStore>> {
        self.uploads().map(|_| &self.store.objects)
    }

    fn key_of(&self, name: &str) -> Result<Key, Error> {
        Ok(Key::parse(format!("{}/{name}", self.key))?)
    }

    /// The path within it of a `key` below it. Some tools keep an object for a folder itself.
    fn name_of(&self, key: &Key) -> Option<String> {
        let name = key.as_ref().strip_prefix(self.key.as_ref())?.trim_start_matches('/');
        (!name.is_empty()).then(|| name.into())
    }
}

impl Object for Remote {
    fn head(&self) -> io::Result<Version> {
        if self.key.as_ref().is_empty() {
            return Err(refusal(ErrorKind::NotFound, "there is no such object"));
        }
        self.wait(self.store.objects.head(&self.key)).map(version)
    }

    fn get(&self) -> io::Result<(Bytes, Version)> {
        self.fetch(GetOptions::default(), Vec::new())
    }

    fn get_range(&self, range: Range<u64>, buffer: Vec<u8>) -> io::Result<(Bytes, Version)> {
        self.fetch(GetOptions { range: Some(range.into()), ..Default::default() }, buffer)
    }

    fn put(&self, bytes: Bytes, condition: If) -> io::Result<Version> {
        let mode = match condition {
            If::Always => PutMode::Overwrite,
            If::Absent => PutMode::Create,
            If::Still(Version { tag, generation, .. }) => {
                PutMode::Update(UpdateVersion { e_tag: tag.clone(), version: generation.clone() })
            }
        };
        let size = bytes.len() as u64;
        let put = self.wait(self.bucket()?.put_opts(&self.key, bytes.into(), mode.into()))?;
        Ok(Version { size, modified: 0, tag: put.e_tag, generation: put.version })
    }

    fn delete(&self) -> io::Result<()> {
        super::found(self.wait(self.bucket()?.delete(&self.key))).map(drop)
    }

    fn names(&self) -> io::Result<Vec<String>> {
        let listed = self.wait(self.bucket()?.list_with_delimiter(Some(&self.key)))?;
        let keys = listed.objects.iter().map(|it| &it.location).chain(&listed.common_prefixes);
        Ok(keys.filter_map(|key| self.name_of(key)).collect())
    }

    fn below(&self) -> io::Result<BTreeMap<String, Version>> {
        let entry = |it: ObjectMeta| self.name_of(&it.location).map(|name| (name, version(it)));
        let listed = self.bucket()?.list(Some(&self.key));
        self.wait(listed.try_filter_map(|it| future::ok(entry(it))).try_collect())
    }

    fn delete_below(&self, names: Vec<String>) -> io::Result<()> {
        let keys = Vec::from_iter(names.iter().map(|name| self.key_of(name)));
        let deleted = self.bucket()?.delete_stream(stream::iter(keys).boxed());
        let deleted =
            deleted.filter(|it| future::ready(!matches!(it, Err(Error::NotFound { .. }))));
        self.wait(deleted.try_for_each(|_| future::ok(())))
    }

    fn copy_below(&self, from: &str, to: &str) -> io::Result<()> {
        let bucket = self.bucket()?;
        self.wait(async { bucket.copy(&self.key_of(from)?, &self.key_of(to)?).await })
    }

    fn begin_upload(&self) -> io::Result<String> {
        self.wait(self.uploads()?.create_multipart(&self.key))
    }

    fn put_part(&self, upload: &str, part: usize, bytes: Bytes) -> io::Result<String> {
        let upload = upload.into();
        Ok(self.wait(self.uploads()?.put_part(&self.key, &upload, part, bytes.into()))?.content_id)
    }

    fn complete_upload(&self, upload: &str, receipts: Vec<String>) -> io::Result<()> {
        let parts = receipts.into_iter().map(|content_id| PartId { content_id }).collect();
        self.wait(self.uploads()?.complete_multipart(&self.key, &upload.into(), parts)).map(drop)
    }

    fn abort_upload(&self, upload: &str) -> io::Result<()> {
        self.wait(self.uploads()?.abort_multipart(&self.key, &upload.into()))
    }
}

fn version(object: ObjectMeta) -> Version {
    let ObjectMeta { size, last_modified, e_tag, version, .. } = object;
    Version { size, modified: last_modified.timestamp(), tag: e_tag, generation: version }
}

fn explain(error: Error) -> io::Error {
    let mut text = error.to_string();
    // The last cause is often the only one that says what went wrong on the network.
    let last = std::iter::successors(error.source(), |&cause| cause.source()).last();
    if let Some(cause) = last.map(ToString::to_string).filter(|cause| !text.contains(cause)) {
        text = format!("{text}: {cause}");
    }
    let is_denied = text.contains("403 Forbidden") || text.contains("401 Unauthorized");
    let answer = without_echo(&text);
    match error {
        _ if text.contains("NoSuchBucket") || text.contains("ContainerNotFound") => {
            refusal(ErrorKind::Other, "its bucket does not exist")
        }
        Error::NotFound { .. } => refusal(ErrorKind::NotFound, "there is no such object"),
        Error::AlreadyExists { .. } | Error::Precondition { .. } => {
            refusal(ErrorKind::AlreadyExists, answer)
        }
        _ if is_denied => {
            refusal(ErrorKind::PermissionDenied, format!("access is denied: {answer}"))
        }
        Error::NotImplemented { .. } | Error::NotSupported { .. } => {
            refusal(ErrorKind::Unsupported, answer)
        }
        _ if text.contains("501 Not Implemented") => refusal(ErrorKind::Unsupported, answer),
        _ if text.contains("Invalid URI") => {
            refusal(ErrorKind::Other, "its endpoint is no URL: see AWS_ENDPOINT_URL, or the like")
        }
        _ if text.contains("URL scheme is not allowed") => {
            let problem =
                "its endpoint is not https: to allow that, set AWS_ALLOW_HTTP=true, or the like";
            refusal(ErrorKind::Other, problem)
        }
        _ => refusal(ErrorKind::Other, answer),
    }
}

/// A store's answer may echo the request, with its key and its token. So only its code and its
/// message are kept, and no URL keeps its query.
fn without_echo(text: &str) -> String {
    let element = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    if let Some(code) = element("Code") {
        return format!("{code}: {}", element("Message").unwrap_or("no more is said"));
    }
    let words = text.split('<').next().unwrap_or_default().split_whitespace();
    Vec::from_iter(words.filter_map(|word| word.split('?').next())).join(" ")
}

#[cfg(test)]
mod tests {
    use super::without_echo;

    #[test]
    fn an_error_keeps_no_secret() {
        let echo =
            "403: <Error><Code>Bad</Code><Message>No.</Message><Token-0>secret</Token-0></Error>";
        assert_eq!(without_echo(echo), "Bad: No.");
        assert_eq!(
            without_echo("GET https://a/b?sig=secret failed <p>secret"),
            "GET https://a/b failed"
        );
    }
}
