//! What a module defines, read from its text without running it.

use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

/// The top level of a module.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Declarations {
    /// In the order of the text.
    pub items: Vec<Declaration>,
    /// Its `from … import` statements.
    pub imports: Vec<Imported>,
    /// Its `__all__`, if that is a plain list.
    pub exported: Option<Vec<String>>,
}

/// A function, a class or a variable.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Declaration {
    pub name: String,
    /// Of a function that is no property: as written, without annotations, `self`, `cls` or
    /// private names.
    pub parameters: Option<String>,
    /// The first paragraph of its docstring, on one line.
    pub doc: String,
    /// Of a class: those that are plain names.
    pub bases: Vec<String>,
    /// Of a class.
    pub members: Vec<Declaration>,
}

/// One name of a `from … import`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Imported {
    pub module: String,
    /// It may be `*`.
    pub name: String,
    /// Whether it is `*` or `name as name`, which by custom make it the importer's own.
    pub is_passed_on: bool,
}

impl Declarations {
    /// Empty if `source` does not parse. It must be trusted: its nesting is not limited.
    pub fn of(source: &str) -> Self {
        let Ok(parsed) = ruff_python_parser::parse_module(source) else { return Self::default() };
        let body = &parsed.syntax().body;
        Self {
            items: declared(source, body),
            imports: body.iter().filter_map(Stmt::as_import_from_stmt).flat_map(imported).collect(),
            exported: body.iter().find_map(exported),
        }
    }
}

fn assignment(statement: &Stmt) -> Option<(&str, &Expr)> {
    let assign = statement.as_assign_stmt()?;
    Some((assign.targets[0].as_name_expr()?.id.as_str(), &assign.value))
}

fn string(expression: &Expr) -> Option<&str> {
    Some(expression.as_string_literal_expr()?.value.to_str())
}

fn exported(statement: &Stmt) -> Option<Vec<String>> {
    let (_, value) = assignment(statement).filter(|(name, _)| *name == "__all__")?;
    value.as_list_expr()?.elts.iter().map(|name| string(name).map(str::to_owned)).collect()
}

fn imported(statement: &ast::StmtImportFrom) -> impl Iterator<Item = Imported> {
    let module = statement.module.as_ref().map_or("", |module| module.as_str());
    statement.names.iter().map(move |alias| Imported {
        module: module.to_owned(),
        name: alias.name.to_string(),
        is_passed_on: alias.name.as_str() == "*"
            || alias.asname.as_ref().is_some_and(|own| own.id == alias.name.id),
    })
}

fn declared(source: &str, body: &[Stmt]) -> Vec<Declaration> {
    let declaration = |statement: &Stmt| match statement {
        Stmt::FunctionDef(function) => Some(Declaration {
            name: function.name.to_string(),
            parameters: (!is_property(function)).then(|| parameters(source, &function.parameters)),
            doc: summary(&function.body),
            ..Declaration::default()
        }),
        Stmt::ClassDef(class) => Some(Declaration {
            name: class.name.to_string(),
            parameters: None,
            doc: summary(&class.body),
            bases: class.bases().iter().filter_map(plain_name).map(str::to_owned).collect(),
            members: declared(source, &class.body),
        }),
        _ => assignment(statement)
            .map(|(name, _)| Declaration { name: name.to_owned(), ..Declaration::default() }),
    };
    body.iter().filter_map(declaration).collect()
}

fn plain_name(expression: &Expr) -> Option<&str> {
    Some(expression.as_name_expr()?.id.as_str())
}

fn is_property(function: &ast::StmtFunctionDef) -> bool {
    let mut decorators = function.decorator_list.iter();
    decorators.any(|decorator| plain_name(&decorator.expression) == Some("property"))
}

fn summary(body: &[Stmt]) -> String {
    let first = body.first().and_then(Stmt::as_expr_stmt);
    let text = first.and_then(|statement| string(&statement.value)).unwrap_or("");
    let paragraph = text.split("\n\n").next().unwrap_or("");
    paragraph.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn parameters(source: &str, all: &ast::Parameters) -> String {
    let written = |parameter: &ast::ParameterWithDefault| match &parameter.default {
        Some(default) => format!("{}={}", parameter.name(), &source[default.range()]),
        None => parameter.name().to_string(),
    };
    let mut parts: Vec<String> = all.posonlyargs.iter().chain(&all.args).map(written).collect();
    match &all.vararg {
        Some(rest) => parts.push(format!("*{}", rest.name)),
        None if !all.kwonlyargs.is_empty() => parts.push("*".to_owned()),
        None => {}
    }
    parts.extend(all.kwonlyargs.iter().map(written));
    parts.extend(all.kwarg.iter().map(|keywords| format!("**{}", keywords.name)));
    parts.retain(|part| {
        !matches!(part.as_str(), "self" | "cls") && !part.trim_start_matches('*').starts_with('_')
    });
    parts.join(", ")
}
