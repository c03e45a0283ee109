//! The modules and dotted names that a program needs, as far as its text shows.

use super::{MAX_SOURCE_BYTES, nesting};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, ExprContext, Stmt};
use ruff_text_size::{Ranged, TextSize};
use rustc_hash::{FxHashMap, FxHashSet};

/// A module that a program imports, and attributes that it reads from there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UsedName {
    pub module: String,
    /// For `nn.Linear` after `from torch import nn`: `nn`, then `Linear`.
    pub attributes: Vec<String>,
    pub line: u32,
    /// Whether the program imports it and never reads it by this name.
    pub is_only_imported: bool,
}

#[derive(Default)]
struct Finder<'a> {
    /// What each name that an import binds stands for.
    imported: FxHashMap<&'a str, (&'a str, Option<&'a str>)>,
    /// Names that something else binds too, anywhere, and so may not mean the import.
    rebound: FxHashSet<&'a str>,
    imports: Vec<(&'a str, Option<&'a str>, TextSize)>,
    /// Each begins with a variable.
    chains: Vec<(Vec<&'a str>, TextSize)>,
}

/// `a.b.c` as its parts.
fn chain(mut expression: &Expr) -> Option<Vec<&str>> {
    let mut parts = Vec::new();
    while let Expr::Attribute(attribute) = expression {
        parts.insert(0, attribute.attr.as_str());
        expression = &attribute.value;
    }
    parts.insert(0, expression.as_name_expr()?.id.as_str());
    Some(parts)
}

impl<'a> Finder<'a> {
    fn bind(&mut self, name: &'a str, meaning: (&'a str, Option<&'a str>)) {
        if self.imported.insert(name, meaning).is_some_and(|earlier| earlier != meaning) {
            self.rebound.insert(name);
        }
    }

    /// Notes what the statements bind, but not what they use.
    fn skip(&mut self, statements: &'a [Stmt]) {
        let mut inner = Self::default();
        inner.visit_body(statements);
        self.rebound.extend(inner.rebound);
        for (name, meaning) in inner.imported {
            if self.imported.get(name) != Some(&meaning) {
                self.rebound.insert(name);
            }
        }
    }
}

impl<'a> Visitor<'a> for Finder<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let imports =
            |body: &[Stmt]| body.iter().any(|it| it.is_import_stmt() || it.is_import_from_stmt());
        match statement {
            Stmt::Import(import) => {
                for ast::Alias { name, asname, range, .. } in &import.names {
                    let root = name.split('.').next().unwrap_or("");
                    self.imports.push((name, None, range.start()));
                    match asname {
                        Some(alias) => self.bind(alias, (name, None)),
                        None => self.bind(root, (root, None)),
                    }
                }
            }
            Stmt::ImportFrom(ast::StmtImportFrom {
                module: Some(module), names, level: 0, ..
            }) if module.as_str() != "__future__" => {
                for ast::Alias { name, asname, range, .. } in names {
                    let attribute = Some(name.as_str()).filter(|name| *name != "*");
                    self.imports.push((module, attribute, range.start()));
                    self.bind(asname.as_ref().unwrap_or(name), (module, attribute));
                }
            }
            // The program may be ready to do without these.
            Stmt::Try(attempt) if !attempt.handlers.is_empty() && imports(&attempt.body) => {
                self.skip(&attempt.body);
            }
            Stmt::If(branch)
                if chain(&branch.test).is_some_and(|it| it.ends_with(&["TYPE_CHECKING"])) =>
            {
                self.skip(&branch.body);
            }
            Stmt::FunctionDef(ast::StmtFunctionDef { name, .. })
            | Stmt::ClassDef(ast::StmtClassDef { name, .. }) => {
                self.rebound.insert(name);
                visitor::walk_stmt(self, statement);
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.ctx != ExprContext::Load => _ = self.rebound.insert(&name.id),
            Expr::Name(name) => self.chains.push((vec![&name.id], name.start())),
            Expr::Attribute(last)
                if last.ctx == ExprContext::Load
                    && let Some(parts) = chain(expression) =>
            {
                self.chains.push((parts, last.start()));
            }
            _ => visitor::walk_expr(self, expression),
        }
    }

    fn visit_parameter(&mut self, parameter: &'a ast::Parameter) {
        self.rebound.insert(&parameter.name);
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}
}

/// In the order of the text, each once. It leaves out imports that a `try` guards, annotations, and
/// names that the program also binds in other ways. Empty if the text is not Python.
pub fn used_names(source: &str) -> Vec<UsedName> {
    let is_safe = source.len() <= MAX_SOURCE_BYTES && !nesting::is_too_deep(source);
    let Some(Ok(parsed)) = is_safe.then(|| ruff_python_parser::parse_module(source)) else {
        return Vec::new();
    };
    let mut finder = Finder::default();
    finder.visit_body(&parsed.syntax().body);
    let imports =
        finder.imports.iter().map(|&(module, first, at)| (module, Vec::from_iter(first), at));
    let chains = finder.chains.iter().filter_map(|(parts, at)| {
        let &(module, first) =
            finder.imported.get(parts[0]).filter(|_| !finder.rebound.contains(parts[0]))?;
        Some((module, first.into_iter().chain(parts[1..].iter().copied()).collect(), *at))
    });
    let mut uses: Vec<(&str, Vec<&str>, TextSize)> = chains.collect();
    let read: FxHashSet<_> = uses.iter().map(|(module, path, _)| (*module, path.clone())).collect();
    uses.extend(imports);
    uses.sort_by_cached_key(|&(_, _, at)| at);
    let mut seen = FxHashSet::default();
    uses.retain(|(module, attributes, _)| seen.insert((*module, attributes.clone())));
    let line_ends: Vec<usize> = source.match_indices('\n').map(|(at, _)| at).collect();
    let owned = |(module, attributes, at): (&str, Vec<&str>, TextSize)| UsedName {
        module: module.to_owned(),
        is_only_imported: !read.contains(&(module, attributes.clone())),
        attributes: attributes.into_iter().map(str::to_owned).collect(),
        line: 1 + line_ends.partition_point(|&end| end < at.to_usize()) as u32,
    };
    uses.into_iter().map(owned).collect()
}
