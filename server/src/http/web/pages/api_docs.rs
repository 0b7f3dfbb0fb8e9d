//! The API's reference, drawn from its OpenAPI document.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::http::web::prelude::*;

#[derive(Template)]
#[template(path = "api_docs.html")]
struct Docs<'a> {
    description: &'a str,
    /// By tag.
    groups: BTreeMap<&'a str, Vec<Operation<'a>>>,
    schemas: Vec<Schema<'a>>,
}

struct Operation<'a> {
    id: &'a str,
    method: &'a str,
    path: &'a str,
    summary: &'a str,
    description: &'a str,
    role: &'a str,
    /// Its parameters, its body and its answers.
    fields: Vec<Field<'a>>,
}

struct Schema<'a> {
    name: &'a str,
    description: &'a str,
    fields: Vec<Field<'a>>,
    /// Its type, if it is not an object.
    shape: Shape<'a>,
}

struct Field<'a> {
    name: String,
    remark: String,
    shape: Shape<'a>,
    description: &'a str,
}

/// A type in words, and the named schema that it refers to, if any.
struct Shape<'a> {
    words: String,
    schema: Option<&'a str>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn shape(schema: &Value) -> Shape<'_> {
    let wrapped = |inner, wording: &str| {
        let Shape { words, schema } = shape(inner);
        Shape { words: format!("{wording} {words}"), schema }
    };
    let either = |words: Vec<&str>, schema| Shape { words: words.join(" | "), schema };
    if let Some((_, name)) = text(&schema["$ref"]).rsplit_once('/') {
        either(vec![name], Some(name))
    } else if schema["enum"].is_array() {
        either(items(&schema["enum"]).map(text).collect(), None)
    } else if schema["items"].is_object() {
        wrapped(&schema["items"], "list of")
    } else if schema["additionalProperties"].is_object() {
        wrapped(&schema["additionalProperties"], "map to")
    } else if schema["oneOf"].is_array() {
        let shapes: Vec<Shape<'_>> = items(&schema["oneOf"]).map(shape).collect();
        either(shapes.iter().map(|shape| shape.words.as_str()).collect(), shapes.iter().find_map(|shape| shape.schema))
    } else if schema["allOf"].is_array() {
        either(vec!["object"], None)
    } else {
        either(items(&schema["type"]).map(text).chain(schema["type"].as_str()).collect(), None)
    }
}

fn fields(schema: &Value) -> Vec<Field<'_>> {
    let parts = items(&schema["allOf"]).flat_map(|part| match shape(part) {
        shape @ Shape { schema: Some(_), .. } => {
            vec![Field { name: "…".to_owned(), remark: "all of".to_owned(), shape, description: "" }]
        }
        _ => fields(part),
    });
    let own = entries(&schema["properties"]).map(|(name, property)| Field {
        name: name.clone(),
        remark: if items(&schema["required"]).any(|required| required == name) { "" } else { "optional" }.to_owned(),
        shape: shape(property),
        description: text(
            items(&property["oneOf"]).find_map(|one| one.get("description")).unwrap_or(&property["description"]),
        ),
    });
    parts.chain(own).collect()
}

/// A request's body or an answer, once for each media type that it can have.
fn bodies<'a>(name: &str, body: &'a Value) -> impl Iterator<Item = Field<'a>> {
    entries(&body["content"]).map(move |(media_type, content)| Field {
        name: name.to_owned(),
        remark: media_type.clone(),
        shape: shape(&content["schema"]),
        description: text(&body["description"]),
    })
}

fn operation<'a>(path: &'a str, method: &'a str, operation: &'a Value) -> Operation<'a> {
    let parameters = items(&operation["parameters"]).map(|parameter| Field {
        name: text(&parameter["name"]).to_owned(),
        remark: format!("{}{}", if parameter["required"] == true { "" } else { "optional, " }, text(&parameter["in"])),
        shape: shape(&parameter["schema"]),
        description: text(&parameter["description"]),
    });
    let mut fields: Vec<Field<'_>> = parameters.chain(bodies("body", &operation["requestBody"])).collect();
    for (status, answer) in entries(&operation["responses"]).filter(|(status, _)| *status != "default") {
        fields.extend(bodies(&format!("→ {status}"), answer));
    }
    Operation {
        id: text(&operation["operationId"]),
        method,
        path,
        summary: text(&operation["summary"]),
        description: text(&operation["description"]),
        role: text(&operation["security"][0]["token"][0]),
        fields,
    }
}

pub async fn page(visit: Visit) -> Result<Response> {
    let document = crate::http::api::document();
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (path, methods) in entries(&document["paths"]) {
        for (method, details) in entries(methods) {
            groups.entry(text(&details["tags"][0])).or_default().push(operation(path, method, details));
        }
    }
    let schemas = entries(&document["components"]["schemas"]).map(|(name, schema)| Schema {
        name,
        description: text(&schema["description"]),
        fields: fields(schema),
        shape: shape(schema),
    });
    let content = Docs { description: text(&document["info"]["description"]), groups, schemas: schemas.collect() };
    visit.page(None, Section::Other, "API", &content)
}
