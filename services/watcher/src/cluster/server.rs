//! Single requests to the API server, each with a deadline.

use super::{Failure, Target};
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use freeboard_model::kinds;
use freeboard_normalize::ProtobufPage;
use freeboard_runtime::{Error, ErrorKind};
use kube::{
    Client,
    api::ListParams,
    core::{PartialObjectMeta, Status},
};
use serde::{Deserialize, de::DeserializeOwned};
use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const RETRIES: usize = 4;
/// How long before a credential plugin's certificate expires it is replaced.
const RENEWAL: jiff::SignedDuration = jiff::SignedDuration::from_secs(10);

/// An API server. Clones share their connections.
#[derive(Clone)]
pub(crate) struct Server {
    config: Arc<kube::Config>,
    client: Arc<Mutex<Client>>,
}

impl Server {
    /// How long the API server itself allows a list to take.
    pub const LIST_TIMEOUT: Duration = Duration::from_secs(60);
    /// For a request whose answer is small.
    pub const SHORT_TIMEOUT: Duration = Duration::from_secs(15);

    pub fn new(mut config: kube::Config) -> Result<Self, Error> {
        // kube's own retries would hide a failing server for minutes.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        let client = Client::try_from(config.clone()).map_err(|error| match error {
            kube::Error::Auth(_) => Error::new(ErrorKind::Unreachable, Failure::from(error).to_string()),
            kube::Error::ProxyProtocolUnsupported { .. } => {
                Error::new(ErrorKind::Usage, "the proxy's URL must start with http://, https:// or socks5://")
            }
            other => Error::new(ErrorKind::Usage, format!("the kubeconfig cannot be used: {other}")),
        })?;
        Ok(Self { config: config.into(), client: Arc::new(client.into()) })
    }

    /// kube renews a plugin's token by itself, but not its certificate.
    pub fn client(&self) -> Client {
        let mut client = self.client.lock().unwrap_or_else(PoisonError::into_inner);
        let expiring = client.valid_until().is_some_and(|end| end.duration_since(jiff::Timestamp::now()) < RENEWAL);
        if expiring && let Ok(renewed) = Client::try_from(kube::Config::clone(&self.config)) {
            *client = renewed;
        }
        client.clone()
    }

    /// The error that ends a command.
    pub fn error(&self, failure: &Failure) -> Error {
        let url = &self.config.cluster_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let remedy = match failure {
            Failure::Forbidden(_) => "",
            Failure::Credentials(_) => "; log in again, or choose another --context",
            _ => "; check that it runs and that --kubeconfig and --context name the right one",
        };
        let address = format!("{}://{}{port}", url.scheme_str().unwrap_or("https"), url.host().unwrap_or_default());
        Error::new(ErrorKind::Unreachable, format!("cannot read the cluster at {address}: {failure}{remedy}"))
    }

    /// The body of the answer. A busy or failing server is asked a few more times; one that is not there is not.
    pub async fn fetch(&self, request: http::Request<Vec<u8>>, timeout: Duration) -> Result<Bytes, Failure> {
        let attempt = || async {
            let silent = Failure::NoAnswer(format!("nothing came for {}s", timeout.as_secs()));
            tokio::time::timeout(timeout, self.send(request.clone())).await.unwrap_or(Err(silent))
        };
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(RETRIES);
        attempt.retry(pauses).when(|failure| failure.is_passing() && !matches!(failure, Failure::NoAnswer(_))).await
    }

    async fn send(&self, request: http::Request<Vec<u8>>) -> Result<Bytes, Failure> {
        let response = self.client().send(request.map(Into::into)).await?;
        let (status, body) = (response.status(), response.into_body().collect_bytes().await?);
        if status.is_success() {
            return Ok(body);
        }
        let said = ProtobufPage::refusal(&body);
        let plain = |_| Status::failure(said.as_deref().or(status.canonical_reason()).unwrap_or_default(), "");
        Err(serde_json::from_slice(&body).unwrap_or_else(plain).with_code(status.as_u16()).into())
    }

    /// A small answer at a path.
    pub async fn get(&self, path: &str) -> Result<Bytes, Failure> {
        let request = http::Request::get(path).body(Vec::new());
        self.fetch(request.map_err(|error| Failure::Unusable(format!("{path}: {error}")))?, Self::SHORT_TIMEOUT).await
    }

    /// A small answer at a path, decoded.
    pub async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        serde_json::from_slice(&self.get(path).await?).map_err(|error| Failure::malformed(&error))
    }

    /// Lists one object of a kind, to learn whether that is allowed.
    pub async fn sample(&self, target: &Target) -> Result<(), Failure> {
        self.fetch(target.list_request(None, &ListParams::default().limit(1))?, Self::SHORT_TIMEOUT).await.map(drop)
    }

    /// The UID of `kube-system`, by `list` or else by `get`. Either read goes through to etcd.
    pub async fn uid(&self) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct List {
            items: Vec<PartialObjectMeta>,
        }
        let all = Target::core(kinds::NAMESPACES).path(None);
        let found = match self.get_json::<List>(&format!("{all}?fieldSelector=metadata.name%3Dkube-system")).await {
            Err(refusal @ Failure::Forbidden(_)) => {
                Some(self.get_json(&format!("{all}/kube-system")).await.or(Err(refusal))?)
            }
            list => list?.items.pop(),
        };
        found.and_then(|it| it.metadata.uid).ok_or(Failure::Unusable("it has no Namespace kube-system".into()))
    }
}
