//! `assay status`, `run` and `anomalies`, and the tutorial.

use serde_json::{Value, json};

use super::harness::Namespace;
use crate::support::manifests::{before, check, template, validations, warehouse};
use crate::support::{ASSAY, assert_mentions, repository, run};

#[test]
fn a_run_is_chosen_awaited_and_ends_as_check_does() {
    let namespace = Namespace::operated();
    let mut sound = check("sound", json!({"properties": {"datetime": "2030-01-01"}, "template": "old"}));
    sound["metadata"]["labels"] = json!({"team": "a"});
    namespace.apply(&[
        warehouse(json!({"schedule": "manual"})),
        template(json!({"tags": ["quick"]})),
        sound,
        check("tagged", json!({"table": "other", "tags": ["own"]})),
        before("late", "2020-01-01"),
        check("draft", json!({"state": "Draft"})),
        validations("late", json!({"table": "gone", "primaryKey": ["id"]})),
        check("refused", json!({"table": "other", "schedule": "never"})),
        check("homeless", json!({"table": "other", "warehouse": "missing"})),
    ]);
    let wait = |flags: &[&str]| namespace.assay(&[&["run", "--wait", "-o", "json"], flags].concat());
    for (flags, exit, names) in [
        (&["--tag", "quick"][..], 0, "sound"),
        (&["--tag", "own"], 3, "tagged"),
        (&["-l", "team=a"], 0, "sound"),
        (&["--table", "public.T"], 1, "late sound"),
        (&["tv/late"], 3, "late"),
        (&["qualitychecks/refused"], 3, "refused"),
    ] {
        let finished = wait(flags);
        let found = Vec::from_iter(finished.results().iter().map(|result| result["name"].as_str().unwrap().to_owned()))
            .join(" ");
        assert_eq!((finished.exit, &*found), (exit, names), "{}", finished.printed());
    }
    assert_mentions(
        &wait(&["homeless", "--timeout", "2s"]).message("homeless"),
        &["no result within 2s", "\"missing\" does not exist"],
    );
    assert_eq!(
        [&[][..], &["draft"], &["nobody"], &["--all", "--context", "none"]].map(|flags| wait(flags).exit),
        [2; 4]
    );

    namespace.database.execute("DELETE FROM t WHERE id = 2");
    assert_eq!(wait(&["qc/late"]).brief("late"), "Passed 0/1", "not the earlier verdict");
    namespace.database.execute("UPDATE t SET d = '2022-02-02'");
    wait(&["qc/late"]);

    let plugins = tempfile::TempDir::new().unwrap();
    std::os::unix::fs::symlink(ASSAY, plugins.path().join("kubectl-assay")).unwrap();
    let path = format!("PATH={}:{}", plugins.path().display(), std::env::var("PATH").unwrap());
    let failing =
        run("env", &[&path, "kubectl", "assay", "status", "--failing", "-n", &namespace.name, "-o", "name"], "")
            .succeeded();
    assert_eq!(failing, "tv/late\nqc/homeless\nqc/refused\nqc/tagged\nqc/late\n");
    assert_mentions(
        &namespace.assay(&["status", "-A", "--tag", "quick"]).succeeded(),
        &["NAMESPACE", &namespace.name, "qc/sound", "Passed"],
    );
}

#[test]
fn anomalies_are_listed_and_triaged_with_the_callers_token() {
    let namespace = Namespace::operated();
    namespace.apply(&[warehouse(json!({})), before("late", "2020-01-01"), before("other", "2000-01-01")]);
    namespace.assay(&["run", "--all", "--wait"]);
    let kubeconfig = namespace.person("author").kubeconfig();
    let common = [
        "anomalies",
        "--service",
        &format!("{}/assay", namespace.name),
        "--kubeconfig",
        kubeconfig.path().to_str().unwrap(),
    ];
    let anomalies = |flags: &[&str]| namespace.assay(&[&common, flags].concat());
    let listed: Value = serde_json::from_str(&anomalies(&["late", "-o", "json"]).succeeded()).unwrap();
    let [only] = &listed["items"].as_array().unwrap()[..] else { panic!("{listed}") };
    assert_eq!(only["samples"][0]["row"]["d"], "2021-08-17");

    assert_mentions(
        &anomalies(&["--id", &only["id"].to_string(), "--set-status", "invalid", "--assign", "ida"]).succeeded(),
        &["qc/late", "Invalid", "ida"],
    );
    assert_eq!(
        [&["-o", "name"][..], &["-o", "name", "--status", "Invalid"]]
            .map(|flags| anomalies(flags).succeeded().lines().count()),
        [2, 1]
    );
    assert_eq!([anomalies(&["--id", "1"]).exit, anomalies(&["--assign", "ida"]).exit], [2, 2]);
}

#[test]
fn the_tutorial_runs_as_it_is_written() {
    let (namespace, folder) = (Namespace::operated(), tempfile::TempDir::new().unwrap());
    let page = std::fs::read_to_string(repository("docs/tutorial.md")).unwrap();
    let steps = String::from_iter(page.split("```").filter_map(|block| block.strip_prefix("sh\n")));
    let start = format!(
        "cd {}; kubectl config view --raw >.kube; export KUBECONFIG=$PWD/.kube PATH={}:$PATH ASSAY_URL={}
         kubectl config set-context --current --namespace={}\n",
        folder.path().display(),
        ASSAY.strip_suffix("/assay").unwrap(),
        namespace.database.url,
        namespace.name
    );
    let printed = run("bash", &["-euc", &(start + &steps)], "").succeeded();
    assert_mentions(
        &printed,
        &["fk_loans_book_id", "exit 1: a pipeline would stop here", "2 of 5001 rows", "qc/loans-state-expected-values"],
    );
}
