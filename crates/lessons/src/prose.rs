//! Markdown as a small tree. No HTML is ever made, so a stranger's lesson has nowhere to put a
//! script.

use pulldown_cmark::{CodeBlockKind, Event, OffsetIter, Options, Parser, Tag};
use std::iter::Peekable;

/// Anything nested deeper is kept as plain text, so that nothing that walks the tree can run out of
/// stack.
const MAX_DEPTH: usize = 12;

/// Formatted text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Prose {
    /// From top to bottom.
    pub blocks: Vec<Block>,
}

/// A piece of [`Prose`] that begins on a new line.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Block {
    /// Running text.
    Paragraph(Vec<Inline>),
    /// A heading.
    Heading {
        /// From 1 to 6.
        level: u8,
        /// Its words.
        text: Vec<Inline>,
    },
    /// A list.
    List {
        /// The first number; `None` for bullets.
        start: Option<u64>,
        /// Its items.
        items: Vec<Prose>,
    },
    /// Lines to show as they are.
    Code {
        /// The word after the fence, in lower case. It may be empty.
        language: String,
        /// The lines.
        text: String,
    },
    /// A quotation.
    Quote(Prose),
    /// Rows of cells. The first row is the header.
    Table(Vec<Vec<Vec<Inline>>>),
}

/// A piece of a line.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Inline {
    /// Plain text. Raw HTML and the descriptions of images end up here.
    Text(String),
    /// Code.
    Code(String),
    /// Italics.
    Emphasis(Vec<Inline>),
    /// Bold.
    Strong(Vec<Inline>),
    /// A link.
    Link {
        /// It begins with `http://`, `https://` or `#`.
        address: String,
        /// What is shown.
        text: Vec<Inline>,
    },
    /// A link to the [glossary](crate::glossary), written as `[pools](#term=pool)`.
    Term {
        /// In lower case, with spaces for the address's hyphens. The glossary need not have it.
        term: String,
        /// What is shown.
        text: Vec<Inline>,
    },
}

impl Prose {
    /// Reads CommonMark with tables. Any text is valid.
    pub fn parse(markdown: &str) -> Self {
        located_blocks(markdown).into_iter().map(|(_, block)| block).collect()
    }

    /// The words without their formatting, with a line for each paragraph, item or row.
    pub fn plain_text(&self) -> String {
        let text = |block: &Block| match block {
            Block::Paragraph(text) | Block::Heading { text, .. } => plain_text(text),
            Block::List { items, .. } => {
                items.iter().map(Self::plain_text).collect::<Vec<_>>().join("\n")
            }
            Block::Code { text, .. } => text.trim_end().to_owned(),
            Block::Quote(prose) => prose.plain_text(),
            Block::Table(rows) => {
                let row = |row: &Vec<Vec<Inline>>| {
                    row.iter().map(|cell| plain_text(cell)).collect::<Vec<_>>()
                };
                rows.iter().map(|cells| row(cells).join("\t")).collect::<Vec<_>>().join("\n")
            }
        };
        self.blocks.iter().map(text).collect::<Vec<_>>().join("\n")
    }
}

impl FromIterator<Block> for Prose {
    fn from_iter<T: IntoIterator<Item = Block>>(blocks: T) -> Self {
        Self { blocks: blocks.into_iter().collect() }
    }
}

pub(crate) fn plain_text(inlines: &[Inline]) -> String {
    let text = |inline: &Inline| match inline {
        Inline::Text(text) | Inline::Code(text) => text.clone(),
        Inline::Emphasis(text)
        | Inline::Strong(text)
        | Inline::Link { text, .. }
        | Inline::Term { text, .. } => plain_text(text),
    };
    inlines.iter().map(text).collect()
}

/// The outermost blocks, each with the line, from 1, on which it begins.
pub(crate) fn located_blocks(markdown: &str) -> Vec<(u32, Block)> {
    let mut reader =
        Reader(Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter().peekable());
    let line_ends: Vec<usize> = markdown.match_indices('\n').map(|(offset, _)| offset).collect();
    let mut blocks = Vec::new();
    while let Some((_, range)) = reader.0.peek() {
        let line = 1 + line_ends.partition_point(|&end| end < range.start) as u32;
        blocks.extend(reader.block(0).map(|block| (line, block)));
    }
    blocks
}

struct Reader<'a>(Peekable<OffsetIter<'a>>);

fn is_inline(event: &Event<'_>) -> bool {
    match event {
        Event::Start(tag) => {
            matches!(tag, Tag::Emphasis | Tag::Strong | Tag::Link { .. } | Tag::Image { .. })
        }
        other => !matches!(other, Event::End(_) | Event::Rule),
    }
}

fn link(address: &str, text: Vec<Inline>) -> Vec<Inline> {
    let lower = address.to_lowercase();
    if let Some(term) = lower.strip_prefix("#term=") {
        vec![Inline::Term { term: term.replace("%20", " ").replace('-', " "), text }]
    } else if ["http://", "https://", "#"].iter().any(|start| lower.starts_with(start)) {
        vec![Inline::Link { address: address.to_owned(), text }]
    } else {
        text
    }
}

impl Reader<'_> {
    /// Reads the children of the element that has just begun, and its end.
    fn children<T>(&mut self, mut child: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let mut children = Vec::new();
        while self.0.peek().is_some_and(|(event, _)| !matches!(event, Event::End(_))) {
            children.push(child(self));
        }
        self.0.next();
        children
    }

    /// As [`Self::children`], where each child is an element whose own start says nothing.
    fn parts<T>(&mut self, mut content: impl FnMut(&mut Self) -> T) -> Vec<T> {
        self.children(|reader| {
            reader.0.next();
            content(reader)
        })
    }

    fn prose(&mut self, depth: usize) -> Prose {
        self.children(|reader| reader.block(depth + 1)).into_iter().flatten().collect()
    }

    fn line(&mut self, depth: usize) -> Vec<Inline> {
        self.children(|reader| reader.inline(depth + 1)).concat()
    }

    /// All the text up to the end of the element that has just begun.
    fn flattened(&mut self) -> String {
        let mut text = String::new();
        let mut open = 1;
        while let Some((event, _)) = self.0.next_if(|_| open > 0) {
            match event {
                Event::Start(_) => open += 1,
                Event::End(_) => open -= 1,
                Event::Text(part)
                | Event::Code(part)
                | Event::Html(part)
                | Event::InlineHtml(part) => text += &part,
                _ => text.push(' '),
            }
        }
        text
    }

    fn block(&mut self, depth: usize) -> Option<Block> {
        // The items of a tight list hold their words with no paragraph around them.
        let mut bare = Vec::new();
        while self.0.peek().is_some_and(|(event, _)| is_inline(event)) {
            bare.extend(self.inline(depth));
        }
        if !bare.is_empty() {
            return Some(Block::Paragraph(bare));
        }
        let (Event::Start(tag), _) =
            self.0.next_if(|(event, _)| depth == 0 || !matches!(event, Event::End(_)))?
        else {
            return None;
        };
        Some(match tag {
            Tag::Paragraph => Block::Paragraph(self.line(depth)),
            Tag::Heading { level, .. } => {
                Block::Heading { level: level as u8, text: self.line(depth) }
            }
            Tag::CodeBlock(kind) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                let language = info.split_whitespace().next().unwrap_or("").to_lowercase();
                Block::Code { language, text: self.flattened() }
            }
            Tag::List(start) if depth < MAX_DEPTH => {
                Block::List { start, items: self.parts(|reader| reader.prose(depth)) }
            }
            Tag::BlockQuote(_) if depth < MAX_DEPTH => Block::Quote(self.prose(depth)),
            Tag::Table(_) => Block::Table(self.parts(|row| row.parts(|cell| cell.line(depth)))),
            _ => Block::Paragraph(vec![Inline::Text(self.flattened())]),
        })
    }

    fn inline(&mut self, depth: usize) -> Vec<Inline> {
        let Some((event, _)) = self.0.next() else { return Vec::new() };
        vec![match event {
            Event::Start(Tag::Emphasis) if depth < MAX_DEPTH => Inline::Emphasis(self.line(depth)),
            Event::Start(Tag::Strong) if depth < MAX_DEPTH => Inline::Strong(self.line(depth)),
            Event::Start(Tag::Link { dest_url, .. }) if depth < MAX_DEPTH => {
                return link(&dest_url, self.line(depth));
            }
            Event::Start(_) => Inline::Text(self.flattened()),
            Event::Code(text) => Inline::Code(text.into_string()),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                Inline::Text(text.into_string())
            }
            _ => Inline::Text(" ".to_owned()),
        }]
    }
}
