//! Reads a module's entry points: their declarations, labels and statements.
//!
//! Registers and shared variables are resolved here, since their names depend on the scope.

use std::collections::HashMap;

use super::decoder::Decoder;
use super::lexer::Lexer;
use super::{Guard, Kernel, Register, SPECIAL_REGISTERS, Type};

/// What a block may declare statically, on every architecture.
const MAX_SHARED_BYTES: usize = 48 << 10;

/// An instruction as it was written.
pub struct Statement<'a> {
    pub guard: Option<Guard>,
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Clone)]
pub enum Operand<'a> {
    Register(Register),
    /// A literal, or the address of a shared variable.
    Number(u64),
    /// The first of its words among the arguments of a launch.
    Parameter(usize),
    Label(&'a str),
    /// `[base+offset]`
    Address(Box<Operand<'a>>, i64),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `value|predicate`
    Pair(Register, Register),
}

/// Decodes every entry point of a module, or says which line it could not.
pub fn parse(text: &str) -> Result<Vec<Kernel>, String> {
    let mut lexer = Lexer::new(text);
    let mut kernels = Vec::new();
    while !lexer.peek().is_empty() {
        let entry = top_level(&mut lexer).map_err(|why| format!("line {}: {why}", lexer.line))?;
        kernels.extend(entry.map(Entry::decode).transpose()?);
    }
    Ok(kernels)
}

fn top_level<'a>(lexer: &mut Lexer<'a>) -> Result<Option<Entry<'a>>, String> {
    match lexer.take()? {
        ".version" | ".target" | ".address_size" => drop(lexer.take()?),
        ".visible" => {}
        ".entry" => return Entry::read(lexer).map(Some),
        other => return Err(format!("unknown directive `{other}`")),
    }
    Ok(None)
}

#[derive(Default)]
struct Entry<'a> {
    kernel: Kernel,
    /// The names of each open pair of braces, innermost last.
    scopes: Vec<HashMap<String, Operand<'a>>>,
    labels: HashMap<&'a str, usize>,
    statements: Vec<Statement<'a>>,
}

impl<'a> Entry<'a> {
    fn read(lexer: &mut Lexer<'a>) -> Result<Self, String> {
        let mut entry = Entry { scopes: vec![HashMap::new()], ..Entry::default() };
        for (name, _) in SPECIAL_REGISTERS {
            entry.declare_register(name.into());
        }
        entry.signature(lexer)?;
        lexer.expect("{")?;
        while !entry.scopes.is_empty() {
            if lexer.accept("{") {
                entry.scopes.push(HashMap::new());
            } else if lexer.accept("}") {
                entry.scopes.pop();
            } else if lexer.accept(".reg") {
                entry.registers(lexer)?;
            } else if lexer.accept(".shared") {
                entry.shared_variable(lexer)?;
            } else if lexer.accept(".pragma") {
                lexer.skip_statement()?;
            } else {
                entry.label_or_statement(lexer)?;
            }
        }
        Ok(entry)
    }

    fn decode(self) -> Result<Kernel, String> {
        let Entry { mut kernel, labels, statements, .. } = self;
        let mut decoder = Decoder::new(&labels);
        for (statement, (line, text)) in statements.iter().zip(&kernel.listing) {
            let instruction = decoder.decode(statement);
            let unknown = || format!("line {line}: unknown instruction `{text}`");
            kernel.code.push(instruction.ok_or_else(unknown)?);
        }
        kernel.constants = decoder.into_constants();
        Ok(kernel)
    }

    fn signature(&mut self, lexer: &mut Lexer<'a>) -> Result<(), String> {
        self.kernel.name = lexer.take()?.into();
        lexer.expect("(")?;
        while !lexer.accept(")") {
            lexer.expect(".param")?;
            // A struct is `.align 8 .b8 name[24]`.
            if lexer.accept(".align") {
                lexer.expect("8")?;
            }
            let word = self.kernel.parameters.iter().map(|bytes| bytes.div_ceil(8)).sum();
            let (name, bytes) = variable(lexer)?;
            self.kernel.parameters.push(bytes);
            self.declare(name.into(), Operand::Parameter(word));
            lexer.accept(",");
        }
        if lexer.accept(".maxntid") {
            self.kernel.max_threads = Some(lexer.number()? as u32);
            [",", "1", ",", "1"].into_iter().try_for_each(|token| lexer.expect(token))?;
        }
        Ok(())
    }

    /// `.b32 %r<3>;` or `.pred p, q;`
    fn registers(&mut self, lexer: &mut Lexer<'a>) -> Result<(), String> {
        declared_type(lexer)?;
        loop {
            let name = lexer.take()?;
            if lexer.accept("<") {
                (0..lexer.number()?).for_each(|i| self.declare_register(format!("{name}{i}")));
                lexer.expect(">")?;
            } else {
                self.declare_register(name.into());
            }
            if !lexer.accept(",") {
                return lexer.expect(";");
            }
        }
    }

    /// `.align 4 .b8 name[64];`
    fn shared_variable(&mut self, lexer: &mut Lexer<'a>) -> Result<(), String> {
        lexer.expect(".align")?;
        let address = self.kernel.shared_bytes.next_multiple_of(lexer.number()? as usize);
        let (name, bytes) = variable(lexer)?;
        self.declare(name.into(), Operand::Number(address as u64));
        self.kernel.shared_bytes = address + bytes;
        if self.kernel.shared_bytes > MAX_SHARED_BYTES {
            return Err(format!("more than {MAX_SHARED_BYTES} bytes of shared memory"));
        }
        lexer.expect(";")
    }

    fn label_or_statement(&mut self, lexer: &mut Lexer<'a>) -> Result<(), String> {
        let (line, text) = (lexer.line, lexer.statement());
        let mut guard = None;
        if lexer.accept("@") {
            let expected = !lexer.accept("!");
            guard = Some(Guard { register: self.register(lexer)?, expected });
        }
        let opcode = lexer.take()?;
        if lexer.accept(":") {
            self.labels.insert(opcode, self.statements.len());
            return Ok(());
        }
        let operands = self.operands(lexer, ";")?;
        self.statements.push(Statement { guard, opcode, operands });
        self.kernel.listing.push((line, text.split_whitespace().collect::<Vec<_>>().join(" ")));
        Ok(())
    }

    fn operands(&self, lexer: &mut Lexer<'a>, end: &str) -> Result<Vec<Operand<'a>>, String> {
        let mut operands = Vec::new();
        while !lexer.accept(end) {
            operands.push(self.operand(lexer)?);
            lexer.accept(",");
        }
        Ok(operands)
    }

    fn operand(&self, lexer: &mut Lexer<'a>) -> Result<Operand<'a>, String> {
        if lexer.peek().starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
            return lexer.number().map(Operand::Number);
        }
        Ok(match lexer.take()? {
            "{" => Operand::Vector(self.operands(lexer, "}")?),
            "[" => {
                let base = self.operand(lexer)?;
                let offset = if lexer.accept("+") { lexer.number()? } else { 0 };
                lexer.expect("]")?;
                Operand::Address(Box::new(base), offset as i64)
            }
            name => match self.scopes.iter().rev().find_map(|scope| scope.get(name)) {
                Some(&Operand::Register(value)) if lexer.accept("|") => {
                    Operand::Pair(value, self.register(lexer)?)
                }
                Some(declared) => declared.clone(),
                None => Operand::Label(name),
            },
        })
    }

    fn register(&self, lexer: &mut Lexer<'a>) -> Result<Register, String> {
        let name = lexer.peek();
        match self.operand(lexer)? {
            Operand::Register(register) => Ok(register),
            _ => Err(format!("`{name}` is not a register")),
        }
    }

    fn declare_register(&mut self, name: String) {
        self.declare(name, Operand::Register(self.kernel.num_registers));
        self.kernel.num_registers += 1;
    }

    fn declare(&mut self, name: String, meaning: Operand<'a>) {
        self.scopes.last_mut().expect("a scope is open").insert(name, meaning);
    }
}

/// The name and the bytes of `.u32 name` or of `.b8 name[64]`.
fn variable<'a>(lexer: &mut Lexer<'a>) -> Result<(&'a str, usize), String> {
    let (mut bytes, name) = (declared_type(lexer)?.bytes(), lexer.take()?);
    if lexer.accept("[") {
        bytes *= lexer.number()? as usize;
        lexer.expect("]")?;
    }
    Ok((name, bytes))
}

fn declared_type(lexer: &mut Lexer) -> Result<Type, String> {
    let token = lexer.take()?;
    token.strip_prefix('.').and_then(Type::named).ok_or_else(|| format!("unknown type `{token}`"))
}
