"""The ways in which editors save the same text, each as a function from text to bytes."""

import codecs

FORMS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "latin-1": lambda text: text.encode("latin-1"),
    "no final newline": lambda text: text.rstrip().encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines first": lambda text: f"\n\n{text}".encode(),
    "utf-32 crlf": lambda text: codecs.BOM_UTF32_BE + text.replace("\n", "\r\n").encode("utf-32-be"),
}

# "Run all the tests before you deploy", by the legacy encoding that an editor may save it in.
SENTENCES = {
    "cp932": "デプロイの前に必ずテストを実行してください。",
    "euc-jp": "デプロイの前に必ずテストを実行してください。",
    "gbk": "部署之前必须运行所有测试。",
    "big5": "部署之前必須執行所有測試。",
    "euc-kr": "배포 전에 모든 테스트를 실행하세요.",
    "cp1251": "Перед выкладкой запускайте все тесты.",
    "cp1250": "Przed wdrożeniem uruchom proszę wszystkie testy.",
    "cp1252": "Vor dem Ausrollen müssen alle Tests grün sein.",
}

# A file of each client that `install` adds to, by its path from the home folder.
CLIENT_SETTINGS = {
    ".claude/settings.json": '{\n  "model": "café"\n}\n',
    ".codex/config.toml": '# Café\nmodel = "x"\n',
    ".gemini/settings.json": '{\n  // Café\n  "context": {"fileName": "RULES.md"}\n}\n',
    ".copilot/mcp-config.json": '{\n  "mcpServers": {"café": {"command": "x"}}\n}\n',
    ".config/opencode/opencode.json": '{\n  "theme": "café"\n}\n',
    ".cursor/mcp.json": '{\n  "mcpServers": {"café": {"command": "x"}}\n}\n',
}
