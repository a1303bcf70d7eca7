//! The dashboard, in a real browser.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::browser::{Browser, TAB};
use super::harness::Namespace;
use super::people::Reply;
use crate::support::manifests::{check, warehouse};
use crate::support::{ASSAY, Background, assert_mentions, repository};

/// Gives the address that `assay dashboard` prints.
pub fn start_proxy(settings: &[(&str, &str)]) -> (Background, String) {
    let (variables, flags): (Vec<_>, Vec<_>) = settings.iter().copied().partition(|(name, _)| !name.starts_with('-'));
    let mut command = Command::new(ASSAY);
    command
        .args(["dashboard", "--no-browser"])
        .args(flags.iter().map(|(flag, value)| format!("{flag}={value}")))
        .envs(variables);
    let mut child = Background(command.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(child.0.stdout.as_mut().unwrap()).lines();
    let address = lines.find_map(|line| Some(line.ok()?.strip_prefix("The dashboard is at ")?.to_owned())).unwrap();
    (child, address)
}

fn look_at(browser: &Browser, name: &str) {
    let [light, dark, _] =
        [(390, "light"), (1280, "dark"), (1280, "light")].map(|(width, scheme)| browser.look(name, width, scheme));
    assert_ne!(light, dark);
}

#[test]
fn a_person_signs_in_finds_a_failure_and_deals_with_it() {
    let namespace = Namespace::operated();
    namespace.database.execute(&std::fs::read_to_string(repository("examples/shop/shop.sql")).unwrap());
    namespace.set_secret("shop-db", &namespace.database.url);
    namespace.kubectl(&["apply", "--filename=examples/shop"]);
    let object = "qc/legacy-orders-before-migration";
    namespace.expect(object, "Passing=False/Failed");
    namespace.expect("tv/orders", "Passing=True/Warning");
    namespace.expect("tv/customers", "Passing=True/Passed");
    namespace.await_service();
    let (author, browser) = (namespace.person("author"), Browser::start());

    browser.open(&format!("http://{}/?severity=error", namespace.address()));
    browser.submit("token", "wrong");
    browser.shows("does not accept");
    browser.look("sign-in", 390, "light");
    browser.submit("token", &author.token);
    browser.shows("Needs attention");
    assert_eq!(browser.evaluate("[location.search, document.cookie]"), json!(["?severity=error", ""]));
    browser.follow("Overview");
    look_at(&browser, "overview");
    browser.press(TAB);
    assert_eq!(browser.evaluate("document.activeElement.innerText"), "Skip to the content");
    browser.click("warn");
    browser.follow("Apply");
    browser.shows("1 check");
    assert_mentions(&browser.evaluate("location.search").to_string(), &["severity=warn"]);

    browser.follow("Tables");
    browser.follow("orders");
    browser.click("Silence…");
    browser.submit("reason", "A backfill.");
    browser.shows("Checks");
    namespace.until("silence/", |list| list["items"][0]["spec"]["tables"] == json!(["orders"]));
    browser.reload_until("Silenced; ends");
    look_at(&browser, "table");

    browser.follow(&object[3..]);
    browser.click("Acknowledged");
    browser.submit("assignee", "ida");
    browser.shows("Record · Acknowledged");
    browser.follow("Run now");
    namespace.until(object, |it| it["status"]["lastRun"]["trigger"] == "Request");
    browser.reload();
    browser.shows("History");
    browser.click("Manifest");
    browser.click("SQL of beforeDateTime");
    ["Failing rows, by run", "kind: QualityCheck", "count(*)", "Silenced; ends"]
        .iter()
        .for_each(|text| browser.shows(text));
    look_at(&browser, "check");
    browser.follow("Sign out");
    browser.shows("Kubernetes token");
}

#[test]
fn text_stays_text_and_a_form_from_elsewhere_is_refused() {
    const HOSTILE: &str = "\"'><img src=x>";
    let namespace = Namespace::operated();
    namespace.database.execute("ALTER TABLE t ADD note text DEFAULT '\"''><img src=x>'");
    let spec = json!({"description": HOSTILE, "owner": HOSTILE, "tags": [HOSTILE], "anomalyMessageField": "note", "sampleColumns": ["note"],
        "defaultAnomalyAssignee": HOSTILE, "runbookUrl": format!("https://{HOSTILE}"), "filter": "note <> '<img src=x>'"});
    namespace.apply(&[warehouse(json!({})), check("c", spec), check("odd", json!({"table": "a<img src=x>"}))]);
    namespace.expect("qc/c", "Passing=False/Failed");
    namespace.await_service();
    let (author, page) = (namespace.person("author"), format!("/checks/{}", namespace.id("QualityCheck", "c")));
    for path in ["/?tag=%22><img src=x>", "/tables", &page] {
        let text = author.page(path).text;
        assert!(text.contains("&lt;img src=x&gt;") && !text.contains("<img src=x"), "{text}");
    }

    assert_mentions(&author.page("/?namespace=%00").text, &["holds a NUL character"]);
    assert_eq!(author.api("GET /runs?warehouse=%00", Value::Null).status, 422);

    assert_eq!(["", "proof=guess"].map(|body| author.post(&format!("{page}/run"), body.into()).status), [403; 2]);
    let sign_in = |origin: &str| {
        let request = namespace
            .http("POST", "/sign-in")
            .header("origin", origin)
            .header("content-type", "application/x-www-form-urlencoded");
        Reply::of(request.body(format!("token={}", author.token))).status
    };
    assert_eq!([sign_in("https://elsewhere.example"), sign_in(&format!("http://{}", namespace.address()))], [403, 303]);
    assert_eq!(namespace.get("qc/c").unwrap()["metadata"]["annotations"], Value::Null);
}

#[test]
fn assay_dashboard_opens_it_as_the_kubeconfigs_user() {
    let namespace = Namespace::operated();
    namespace.apply(&[warehouse(json!({})), check("c", json!({"schedule": "manual"}))]);
    namespace.expect("qc/c", "Ready=True/Accepted");
    let runner = namespace.person("runner");
    let file = runner.kubeconfig();

    let (_proxy, address) =
        start_proxy(&[("KUBECONFIG", file.path().to_str().unwrap()), ("--namespace", &namespace.name)]);
    let browser = Browser::start();
    browser.open(address.split('?').next().unwrap());
    browser.shows("Open the address");
    browser.open(&address);
    browser.shows(&runner.username);
    for link in ["Tables", "t", "c", "Run now"] {
        browser.follow(link);
    }
    namespace.expect("qc/c", "Passing=False/Failed");
    browser.shows("History");
    assert_eq!(browser.evaluate("getComputedStyle(document.body).marginTop"), "0px", "the style sheet came through");
}
