//! Checks requests and replies against GitHub's published description of its API.

use std::sync::LazyLock;

use serde_json::{Value, json};
use url::Url;

use crate::installed;

static DESCRIPTION: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_slice(&std::fs::read(installed("api.github.com.json")).unwrap()).unwrap()
});

/// One of the description's examples, with `fields` in place of its own.
pub fn example(name: &str, pointer: &str, fields: Value) -> Value {
    fn overlay(value: &mut Value, fields: Value) {
        match fields {
            Value::Object(fields) if value.is_object() => {
                fields
                    .into_iter()
                    .for_each(|(key, field)| overlay(&mut value[key], field));
            }
            other => *value = other,
        }
    }
    let example = DESCRIPTION["components"]["examples"][name]["value"].pointer(pointer);
    let mut value = example
        .unwrap_or_else(|| panic!("no example {name}{pointer}"))
        .clone();
    overlay(&mut value, fields);
    value
}

/// Fails unless the description has this request, with this reply.
pub fn check(
    method: &str,
    url: &Url,
    request: &Value,
    status: u16,
    reply: &Value,
) -> Result<(), String> {
    let parts: Vec<_> = url.path().split('/').collect();
    let fits = |template: &str| {
        let template: Vec<_> = template.split('/').collect();
        template.len() == parts.len()
            && template
                .iter()
                .zip(&parts)
                .all(|(a, b)| a == b || a.starts_with('{'))
    };
    let paths = DESCRIPTION["paths"].as_object().unwrap().iter();
    let path = paths
        .filter(|(template, _)| fits(template))
        .min_by_key(|(template, _)| template.matches('{').count());
    let operation = path
        .and_then(|(_, path)| path.get(method.to_lowercase()))
        .ok_or("no such operation")?;

    for (name, _) in url.query_pairs() {
        let mut known = operation["parameters"]
            .as_array()
            .unwrap()
            .iter()
            .map(resolve);
        known
            .find(|it| it["name"] == *name)
            .ok_or(format!("no parameter {name}"))?;
    }
    let schema =
        |it: &'static Value| resolve(&resolve(it)["content"]["application/json"]["schema"]);
    if let Value::Object(fields) = request {
        let schema = schema(&operation["requestBody"]);
        validate(schema, request, "request")?;
        if let Some(name) = fields
            .keys()
            .find(|name| schema["properties"].get(name).is_none())
        {
            return Err(format!("no field {name}"));
        }
    }
    let response = operation["responses"]
        .get(status.to_string())
        .ok_or(format!("no status {status}"))?;
    validate(schema(response), reply, "reply")
}

fn resolve(value: &'static Value) -> &'static Value {
    match value["$ref"].as_str() {
        Some(reference) => resolve(DESCRIPTION.pointer(&reference[1..]).unwrap()),
        None => value,
    }
}

/// The part of JSON Schema that the description uses for these operations.
fn validate(schema: &'static Value, value: &Value, at: &str) -> Result<(), String> {
    let schema = resolve(schema);
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    if value.is_null() && schema["nullable"] == true {
        return Ok(());
    }
    list("allOf").try_for_each(|part| validate(part, value, at))?;
    let choices: Vec<_> = list("anyOf").chain(list("oneOf")).collect();
    let has_its_type = match schema["type"].as_str() {
        Some("object") => value.is_object(),
        Some("array") => value.is_array(),
        Some("string") => value.is_string(),
        Some("integer") => value.is_i64(),
        Some("number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        _ => true,
    };
    if !has_its_type
        || (!choices.is_empty()
            && choices
                .into_iter()
                .all(|it| validate(it, value, at).is_err()))
        || schema["enum"]
            .as_array()
            .is_some_and(|allowed| !allowed.contains(value))
    {
        return Err(format!("{at} cannot be {value}"));
    }
    if let Some(name) = list("required").find(|name| value.get(name.as_str().unwrap()).is_none()) {
        return Err(format!("{at} lacks {name}"));
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        validate(&schema["properties"][name], field, &format!("{at}.{name}"))?;
    }
    let mut items = value.as_array().into_iter().flatten();
    items.try_for_each(|item| validate(&schema["items"], item, &format!("{at}[]")))
}

#[test]
#[ignore = "make test-forge"]
fn what_the_description_lacks_is_refused() {
    let check = |path: &str, fields: Value| {
        let url = Url::parse(&format!("http://api.github.localhost/repos/o/r/{path}")).unwrap();
        check(
            "GET",
            &url,
            &Value::Null,
            200,
            &example("pull-request", "", fields),
        )
    };
    let none = || json!({"labels": [], "requested_teams": []});
    assert_eq!(check("pulls/1", none()), Ok(()));
    assert_eq!(
        check("pulls/1?x=1", none()),
        Err("no parameter x".to_owned())
    );
    assert_eq!(
        check("nothing/1", none()),
        Err("no such operation".to_owned())
    );
    let merged = json!({"labels": [], "requested_teams": [], "state": "merged"});
    assert_eq!(
        check("pulls/1", merged),
        Err("reply.state cannot be \"merged\"".to_owned())
    );
}
