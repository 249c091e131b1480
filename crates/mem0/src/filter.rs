//! Mem0's filters, as one user and a filter over metadata. What cannot be honoured is refused, never ignored.

use bailiwick_model::json::Object;
use bailiwick_model::{Error, Name, Result};
use serde_json::{Value, json};

use crate::memory::{DAY, HAS, instant, reserved};
use crate::{DeleteAll, Find, Ids};

/// What a request picks out.
#[derive(Debug, Default)]
pub struct Selection {
    /// `None` also for `*`, which means whatever is the caller's own.
    pub user: Option<Name>,
    conditions: Vec<Value>,
    /// Whether the request has any filter at all.
    pub is_filtered: bool,
}

impl Selection {
    pub fn of_find(find: &Find) -> Result<Self> {
        let mut selection = Self::of_ids(&find.ids)?;
        let mut conditions = selection.each(&find.filters, true).map_err(|error| error.at("filters"))?;
        let end = |date: &String| {
            Ok(
                json!({"created_at": {"lt": instant(&json!(date))? + if date.len() == 10 { DAY } else { Default::default() }}}),
            )
        };
        let more = [
            find.metadata.as_ref().map(|metadata| Ok(json!({"metadata": metadata}))),
            find.categories.as_ref().map(|categories| Ok(json!({"categories": {"in": categories}}))),
            find.start_date.as_ref().map(|date| Ok(json!({"created_at": {"gte": date}}))),
            find.end_date.as_ref().map(end),
        ];
        for filter in more.into_iter().flatten().collect::<Result<Vec<_>>>()? {
            conditions.extend(selection.each(object(&filter)?, true)?);
        }
        selection.conditions.extend(conditions);
        Ok(selection)
    }

    pub fn of_deletion(DeleteAll { user_id, agent_id, app_id, run_id, .. }: DeleteAll) -> Result<Self> {
        Self::of_ids(&Ids { user_id, agent_id, app_id, run_id })
    }

    pub fn filter(&self) -> Option<Object> {
        (!self.conditions.is_empty())
            .then(|| Object::from_iter([("$and".into(), self.conditions.clone().into())]))
    }

    fn of_ids(Ids { user_id, agent_id, app_id, run_id }: &Ids) -> Result<Self> {
        let (mut selection, ids) = (
            Self::default(),
            json!({"user_id": user_id, "agent_id": agent_id, "app_id": app_id, "run_id": run_id}),
        );
        let given = object(&ids)?
            .iter()
            .filter(|(_, id)| !id.is_null())
            .map(|(field, id)| (field.clone(), id.clone()))
            .collect();
        selection.conditions = selection.each(&given, true)?;
        Ok(selection)
    }

    /// The conditions of a filter, all of which must hold. `binding` says that the whole request demands them.
    fn each(&mut self, filter: &Object, binding: bool) -> Result<Vec<Value>> {
        let mut conditions = Vec::new();
        for (key, value) in filter {
            self.is_filtered = true;
            conditions.extend(self.condition(key, value, binding).map_err(|error| error.at(key))?);
        }
        Ok(conditions)
    }

    /// Recursion is bounded by the nesting that JSON may have.
    fn condition(&mut self, key: &str, value: &Value, binding: bool) -> Result<Vec<Value>> {
        let parts = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let mut nested = |binding| {
            parts.iter().map(|part| Ok(all(self.each(object(part)?, binding)?))).collect::<Result<Vec<_>>>()
        };
        Ok(match key {
            "AND" => nested(binding)?,
            "OR" => vec![json!({"$or": nested(binding && parts.len() == 1)?})],
            "NOT" => vec![json!({"$not": {"$or": nested(false)?}})],
            "user_id" => return self.name_user(value, binding).map(|()| Vec::new()),
            "agent_id" | "app_id" | "run_id" if value == "*" => vec![json!({HAS: key})],
            "agent_id" | "app_id" | "run_id" | "categories" => {
                vec![compared(&reserved(key), value, |operand| Ok(operand.clone()))?]
            }
            "created_at" | "updated_at" | "expiration_date" | "timestamp" => {
                let field = reserved(if key == "timestamp" { "created_at" } else { key });
                vec![compared(&field, value, |operand| Ok(json!(instant(operand)?)))?]
            }
            "metadata" => object(value)?
                .iter()
                .map(|(field, value)| compared(field, value, |operand| Ok(operand.clone())))
                .collect::<Result<_>>()?,
            "keywords" | "memory_ids" => {
                return Err(Error::invalid("is not supported; use search, or get each memory"));
            }
            _ => return Err(Error::invalid("is not a field that can be filtered on")),
        })
    }

    /// A request runs as one user, so that is the only one whom it can name.
    fn name_user(&mut self, value: &Value, binding: bool) -> Result<()> {
        let only = value
            .get("in")
            .and_then(Value::as_array)
            .filter(|all| all.len() == 1)
            .and_then(|all| all.first());
        let named = only
            .or(value.get("eq"))
            .unwrap_or(value)
            .as_str()
            .filter(|_| binding && value.as_object().is_none_or(|all| all.len() == 1));
        match named.map(str::parse::<Name>).transpose()? {
            Some(user) if &*user == "*" => Ok(()),
            Some(user) if self.user.as_ref().is_none_or(|earlier| *earlier == user) => {
                self.user = Some(user);
                Ok(())
            }
            _ => Err(Error::invalid("must name one user, outside any OR or NOT; send a request for each")),
        }
    }
}

fn object(value: &Value) -> Result<&Object> {
    value.as_object().ok_or_else(|| Error::invalid("expected an object"))
}

/// With nothing to test, a condition that every memory meets.
fn all(conditions: Vec<Value>) -> Value {
    if conditions.is_empty() { json!({HAS: {"$ne": ""}}) } else { json!({"$and": conditions}) }
}

fn compared(field: &str, value: &Value, read: impl Fn(&Value) -> Result<Value>) -> Result<Value> {
    if field.starts_with('$') {
        return Err(Error::invalid("a name that starts with $ cannot be filtered on"));
    }
    let Some(tests) = value.as_object() else { return Ok(json!({field: {"$eq": read(value)?}})) };
    let test = |(operator, operand): (&String, &Value)| {
        let operator = match operator.as_str() {
            // Equality with a list is membership.
            "contains" => "eq",
            known @ ("eq" | "ne" | "gt" | "gte" | "lt" | "lte" | "in" | "nin") => known,
            _ => return Err(Error::invalid(format!("the operator {operator:?} is not supported"))),
        };
        let operand =
            operand.as_array().map_or_else(|| read(operand), |each| each.iter().map(&read).collect())?;
        Ok((format!("${operator}"), operand))
    };
    Ok(json!({field: tests.iter().map(test).collect::<Result<Object>>()?}))
}
