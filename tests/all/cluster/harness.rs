//! A namespace with an operator and a database of its own.

use std::cell::RefCell;
use std::sync::{LazyLock, Once, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde_json::{Value, json};

use crate::support::database::Database;
use crate::support::manifests::{channel, list};
use crate::support::receiver::{ROUTING_KEY, Receiver, SIGNING_SECRET};
use crate::support::{Finished, block_on, eventually, provided, run, unique};

pub const TABLE: &str = "CREATE TABLE t (id int, d date); INSERT INTO t VALUES (1, '2019-01-01'), (2, '2021-08-17')";

pub const POSTGRES_STORE: &str = "--set=store.urlSecretKeyRef.name=store,store.urlSecretKeyRef.key=uri";

/// A test that watches every namespace, or that counts Jobs, has the cluster to itself.
static TURN: RwLock<()> = RwLock::new(());

enum Turn {
    Shared { _guard: RwLockReadGuard<'static, ()> },
    Alone { _guard: RwLockWriteGuard<'static, ()> },
}

pub struct Namespace {
    pub name: String,
    pub database: Database,
    /// Where the operator runs.
    pub home: String,
    _turn: Turn,
}

pub fn helm(arguments: &[&str]) -> Finished {
    // Never the user's own cluster.
    assert!(provided("KUBECONFIG").starts_with(&provided("CLUSTER_STATE_DIR")));
    run("helm", arguments, "")
}

/// The CRDs come from a release that is then uninstalled, which must leave them. Another has the roles and policies.
fn install_crds() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        helm(&["install", "assay", "charts/assay", "--namespace=assay", "--create-namespace", "--set=replicas=0"])
            .succeeded();
        helm(&["uninstall", "assay", "--namespace=assay"]).succeeded();
        helm(&[
            "install",
            "shared",
            "charts/assay",
            "--namespace=shared",
            "--create-namespace",
            "--set=replicas=0,crds.install=false",
        ])
        .succeeded();
        run("kubectl", &["wait", "--for=condition=Established", "crd", "--all"], "").succeeded();
    });
}

thread_local! {
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// A log that is cut short keeps its end, so a failure is told again after the namespace's state.
fn remember_panics() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            LAST_PANIC.set(panic.to_string());
            usual(panic);
        }));
    });
}

/// Cheaper than kubectl, for polling.
pub fn fetch(path: &str) -> Result<Value, String> {
    static CLIENT: LazyLock<kube::Client> = LazyLock::new(|| block_on(kube::Client::try_default()).unwrap());
    let (client, request) = (&*CLIENT, axum::http::Request::get(path).body(Vec::new()).unwrap());
    block_on(client.request(request)).map_err(|error| error.to_string())
}

/// A process that has ended meanwhile is no failure.
pub fn signal(name: &str, process: &str) {
    run("kill", &["-s", name, "--", process], "");
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

impl Namespace {
    /// With no operator.
    pub fn bare() -> Self {
        Self::create(Turn::Shared { _guard: TURN.read().unwrap_or_else(PoisonError::into_inner) })
    }

    pub fn alone() -> Self {
        Self::create(Turn::Alone { _guard: TURN.write().unwrap_or_else(PoisonError::into_inner) })
    }

    /// With an operator, and the Secret that the Warehouse `db` names.
    pub fn operated() -> Self {
        Self::bare().with_operator(&[]).with_secret()
    }

    fn create(turn: Turn) -> Self {
        remember_panics();
        install_crds();
        let name = unique("test-");
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}});
        run("kubectl", &["create", "--filename=-"], namespace.to_string()).succeeded();
        Self { home: name.clone(), name, database: Database::postgres().with(TABLE), _turn: turn }
    }

    pub fn with_operator(self, settings: &[&str]) -> Self {
        let scope = format!(
            "--set=crds.install=false,roles.install=false,resources.requests.cpu=1m,watchNamespaces={{{}}},alerts.allowedHosts={{{}}}",
            self.name,
            provided("CLUSTER_NODE_IP")
        );
        helm(&[&["install", "assay", "charts/assay", "--namespace", &self.name, &scope], settings].concat())
            .succeeded();
        self.await_operator();
        self
    }

    pub fn with_postgres_store(self, store: &Database, settings: &[&str]) -> Self {
        self.set_secret("store", &store.url);
        self.with_operator(&[&[POSTGRES_STORE], settings].concat())
    }

    pub fn with_secret(self) -> Self {
        self.set_secret("db", &self.database.url);
        self
    }

    pub fn set_secret(&self, name: &str, url: &str) {
        self.apply(&[json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"uri": format!("{url}\n")}})]);
    }

    /// A channel of this name and medium, and the server behind it.
    pub fn add_channel(&self, name: &str, medium: &'static str, changes: Value) -> Receiver {
        let receiver = Receiver::start(medium);
        match medium {
            "pagerDuty" => self.set_secret("routing", ROUTING_KEY),
            "webhook" => self.set_secret("signing", SIGNING_SECRET),
            _ => {}
        }
        self.set_secret(name, &receiver.url);
        self.apply(&[channel(name, medium, changes)]);
        receiver
    }

    /// Where the operator serves plain HTTP.
    pub fn address(&self) -> String {
        format!("assay.{}.svc:8080", self.home)
    }

    pub fn await_operator(&self) {
        let path = format!("/apis/apps/v1/namespaces/{}/deployments/assay", self.home);
        eventually(|| {
            fetch(&path).and_then(|it| {
                (it["status"]["readyReplicas"] == it["spec"]["replicas"]).then_some(()).ok_or(it["status"].to_string())
            })
        });
    }

    /// The Pod that has the Lease.
    pub fn leader(&self) -> Option<String> {
        let lease = fetch(&format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases/assay", self.home)).ok()?;
        Some(lease["spec"]["holderIdentity"].as_str()?.into())
    }

    /// The processes of this installation that run `assay COMMAND`, each with its Pod's name.
    pub fn processes(&self, command: &str) -> Vec<(String, String)> {
        let found = run("pgrep", &["-f", &format!("^/usr/local/bin/assay {command} .*assay.{}.svc", self.home)], "");
        let with_pod = |id: &str| {
            let variables = std::fs::read_to_string(format!("/proc/{id}/environ")).ok()?;
            Some((id.into(), variables.split('\0').find_map(|it| it.strip_prefix("HOSTNAME="))?.into()))
        };
        found.stdout.lines().filter_map(with_pod).collect()
    }

    pub fn stop_operator(&self) {
        self.kubectl(&["scale", "deployment/assay", "--replicas=0"]);
        self.kubectl(&[
            "wait",
            "--for=delete",
            "pod",
            "--selector=app.kubernetes.io/component=operator",
            "--timeout=2m",
        ]);
    }

    pub fn start_operator(&self) {
        self.kubectl(&["scale", "deployment/assay", "--replicas=1"]);
        self.await_operator();
    }

    pub fn try_kubectl(&self, arguments: &[&str], input: String) -> Finished {
        run("kubectl", &[&["--namespace", &self.name], arguments].concat(), input)
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        self.try_kubectl(arguments, String::new()).succeeded()
    }

    pub fn assay(&self, arguments: &[&str]) -> Finished {
        crate::support::assay(&[arguments, &["--namespace", &self.name]].concat(), "")
    }

    pub fn try_apply(&self, objects: &[Value]) -> Finished {
        self.try_kubectl(&["apply", "--server-side", "--filename=-"], list(objects))
    }

    #[track_caller]
    pub fn apply(&self, objects: &[Value]) {
        self.try_apply(objects).succeeded();
    }

    /// Asks for a run and waits for its answer.
    #[track_caller]
    pub fn request(&self, object: &str) -> Value {
        let value = unique("request-");
        self.kubectl(&["annotate", "--overwrite", object, &format!("assay.dev/run-requested={value}")]);
        self.until(object, |it| it["status"]["lastHandledRunRequest"] == value)
    }

    /// `object` is such as `qc/name`, or `qc/` for all.
    pub fn get(&self, object: &str) -> Result<Value, String> {
        let (group, plural) = match object.split_once('/').unwrap().0 {
            "qc" => ("apis/assay.dev/v1alpha1", "qualitychecks"),
            "tv" => ("apis/assay.dev/v1alpha1", "tablevalidations"),
            "wh" => ("apis/assay.dev/v1alpha1", "warehouses"),
            "ac" => ("apis/assay.dev/v1alpha1", "alertchannels"),
            "silence" => ("apis/assay.dev/v1alpha1", "silences"),
            "jobs" => ("apis/batch/v1", "jobs"),
            core => ("api/v1", core),
        };
        fetch(
            format!("/{group}/namespaces/{}/{plural}/{}", self.name, object.split_once('/').unwrap().1)
                .trim_end_matches('/'),
        )
    }

    pub fn all(&self, kind: &str) -> Vec<Value> {
        self.get(&format!("{kind}/")).unwrap()["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn until(&self, object: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(|| {
            self.get(object).and_then(|it| if holds(&it) { Ok(it) } else { Err(format!("{object}: {}", it["status"])) })
        })
    }

    /// Waits for a condition of the current generation, written as `Passing=False/Failed`, and gives its message.
    #[track_caller]
    pub fn expect(&self, object: &str, wanted: &str) -> String {
        let [kind, status, reason] = wanted.split(['=', '/']).collect::<Vec<_>>()[..] else { panic!("{wanted}") };
        let found = self.until(object, |it| {
            let found = condition(it, kind);
            found["status"] == status
                && found["reason"] == reason
                && found["observedGeneration"] == it["metadata"]["generation"]
        });
        condition(&found, kind)["message"].as_str().unwrap().into()
    }

    /// All that someone who may not read Secrets can see.
    pub fn visible(&self) -> String {
        let objects = self.try_kubectl(&["get", "assay,jobs,pods,events", "--output=yaml"], String::new());
        let logs = self.try_kubectl(
            &["logs", "--selector=app.kubernetes.io/name=assay", "--tail=-1", "--ignore-errors"],
            String::new(),
        );
        objects.printed() + &logs.printed()
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let state = self.try_kubectl(&["get", "assay,jobs,pods,events", "--output=wide"], String::new());
            let log = run("kubectl", &["--namespace", &self.home, "logs", "deployment/assay", "--tail=40"], "");
            eprintln!("{}{}The test {}", state.printed(), log.printed(), LAST_PANIC.take());
        }
        run("kubectl", &["delete", "namespace", &self.name, "--wait=false"], "");
    }
}
