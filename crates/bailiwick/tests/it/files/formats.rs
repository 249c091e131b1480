//! What survives of each kind of file.

use super::extracted;
use super::make::{SCAN, mail, open_document, paragraph, pdf, shown, slides, word, workbook, zip};

const ROWS: &str = "Item | Price\n\nItem: Tea | Price: 3\n\nItem: Café | Price: 4";

#[test]
fn a_row_keeps_its_column_names_in_every_kind_of_table() {
    let grid = |row: &str, cell: &str| {
        let cells = |texts: [&str; 2]| row.replace('@', &texts.map(|text| cell.replace('@', text)).concat());
        [["Item", "Price"], ["Tea", "3"], ["Café", "4"]].map(cells).concat()
    };
    let in_word = grid("<w:tr>@</w:tr>", &format!("<w:tc>{}</w:tc>", paragraph("@")));
    assert_eq!(extracted("a.docx", zip(word(&format!("<w:tbl>{in_word}</w:tbl>")))), ROWS);
    let in_html = grid("<tr>@", "<td>@").replacen("<td>", "<th>", 2);
    assert_eq!(extracted("a.html", format!("<table>{in_html}</table>")), ROWS);
    assert_eq!(extracted("export.xls", format!("<html><table>{in_html}</table>")), ROWS);

    let on_sheet = format!("<!-- sheet: Menu -->\n\n{ROWS}");
    assert_eq!(extracted("a.xlsx", workbook(&[("Menu", "Item,Price\nTea,3\nCafé,4")])), on_sheet);
    let in_odf = grid(
        "<table:table-row>@</table:table-row>",
        "<table:table-cell><text:p>@</text:p></table:table-cell>",
    );
    let sheet = format!(r#"<table:table table:name="Menu">{in_odf}</table:table>"#);
    assert_eq!(extracted("a.ods", zip(open_document("spreadsheet", &sheet))), on_sheet);

    let long = format!("# Menu\n\n| Item | Price |\n|---|--:|\n{}\nEnd", "| a \\| b | 3 |\n".repeat(60));
    assert!(extracted("a.md", long).ends_with("Item: a | b | Price: 3\n\nEnd"));
    let merged = "<table><thead><tr><td rowspan=2>Team<td colspan=2>Won<tr><td>home<td>away</thead>\
                  <tr><td rowspan=2>Red<td>1<td>2<tr><td>3<td>4</table>";
    assert!(extracted("a.htm", merged).ends_with("Team: Red | Won home: 3 | Won away: 4"));
}

#[test]
fn a_csv_is_the_same_with_any_separator_line_end_and_encoding() {
    let csv = "Item,Price\nTea,3\n\n,\nCafé,4\n";
    for text in [";", "\t", "|", ","].map(|separator| csv.replace(',', separator)) {
        assert_eq!(extracted("a.csv", text.replace('\n', "\r")), ROWS);
    }
    let excel = format!("\u{feff}sep=;\r\n{}", csv.replace(',', ";").replace('\n', "\r\n"));
    assert_eq!(extracted("a.CSV", excel.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), ROWS);
    assert_eq!(extracted("a.csv", format!("Our menu,\n{csv}")), format!("Our menu\n\n{ROWS}"));
    assert!(extracted("a.csv", "Name;Sum\n\"Bo; Jr\nEsq\";1,5").ends_with("Name: Bo; Jr Esq | Sum: 1,5"));
    assert_eq!(extracted("a.csv", "Tea;1,5\nMilk;2,5"), "Tea | 1,5\n\nMilk | 2,5");
}

#[test]
fn a_csv_of_one_column_keeps_its_commas() {
    for lines in
        [["Name", "Smith, Jo", "Doe, Al"], ["Price", "3,50", "4,20"], ["Note", "Fine", "Late; again"]]
    {
        assert_eq!(extracted("a.csv", lines.join("\n")), lines.join("\n\n"));
    }
    assert_eq!(extracted("a.csv", "Name\n\"Smith, Jo\"\nDoe, Al"), "Name\n\nSmith, Jo\n\nDoe, Al");
}

#[test]
fn a_stray_quote_swallows_no_rows_and_one_after_a_space_counts() {
    let stray = extracted("a.tsv", "Item\tPrice\n\"Tea\t3\nMilk\t2\n\"Hot\" pie\t4\n");
    let rows =
        ["Item | Price", "Item: \"Tea | Price: 3", "Item: Milk | Price: 2", "Item: \"Hot\" pie | Price: 4"];
    assert_eq!(stray, rows.join("\n\n"));
    let spaced = extracted("a.csv", "Name, City, Age\nAna, \"Oslo, \"\"N\"\"\" , 3\nBo, \"\", 4");
    assert!(spaced.ends_with("Name: Ana | City: Oslo, \"N\" | Age: 3\n\nName: Bo | Age: 4"), "{spaced}");
}

#[test]
fn long_questions_and_unmarked_names_over_figures_are_headers() {
    let survey = extracted("a.csv", format!("Name,{}\nAna,Yes\n", "Would you come again? ".repeat(8)));
    assert!(survey.contains("Name: Ana | Would you"), "{survey}");
    assert_eq!(extracted("a.html", "<table><tr><td>Item<td>Price<tr><td>Tea<td>3<tr><td>Café<td>4"), ROWS);
}

#[test]
fn ordinary_text_is_not_taken_for_a_page_number_or_a_key() {
    let lines = ["The contract is attached.", "Page 12 of it sets the notice period.", "That is all."];
    let page: String = (0..).zip(lines).map(|(at, line)| shown(72, 600 - 100 * at, line)).collect();
    let text = extracted("a.pdf", pdf(&[&page], "", ""));
    assert!(text.contains(lines[1]), "{text}");
    let manual = format!("The file starts with `-----BEGIN {} KEY-----`.", "PRIVATE");
    assert_eq!(extracted("a.md", &manual), manual);
}

#[test]
fn a_mail_whose_html_is_only_a_picture_gives_its_plain_text() {
    let parts = "--b\n\nThe offer.\n--b\nContent-Type: text/html\n\n<img src=a>\n--b--\n";
    let mail = format!("Content-Type: multipart/alternative; boundary=b\n\n{parts}");
    assert_eq!(extracted("a.eml", mail), "The offer.");
}

#[test]
fn the_header_is_found_below_notes_and_groups_and_may_hold_dates() {
    for above in ["Exported,2027-01-02,\n", "Who,Money,\n", "Report\n\n"] {
        let text =
            extracted("a.csv", format!("{above}Name,2027-01,Total\nAna,1,2\nBo,3\0,4,stray,cells,too\n"));
        assert!(text.contains("Name: Bo | 2027-01: 3 | Total: 4 | stray"), "{text}");
    }
}

#[test]
fn a_table_keeps_its_header_over_a_page_break() {
    let page = |rows: &[[String; 3]]| {
        let cells = (0..)
            .zip(rows)
            .flat_map(|(row, cells)| (0..).zip(cells).map(move |(column, text)| (row, column, text)));
        let drawn = cells.map(|(row, column, text)| {
            let (x, y) = (72 + 120 * column, 700 - 20 * row);
            format!("{x} {y} 120 20 re S\n{}", shown(x + 6, y + 6, text))
        });
        drawn.collect::<String>()
    };
    let mut rows: Vec<_> = (0..10).map(|at| [format!("Area{at}"), "Tea".into(), format!("1{at}")]).collect();
    rows[0] = ["Region", "Item", "Sold"].map(Into::into);
    let text = extracted("a.pdf", pdf(&[&page(&rows[..5]), &page(&rows[5..])], "", ""));
    let (first, second) = text.split_once("<!-- page: 2 -->").unwrap();
    assert!(!first.contains("Area5") && second.contains("Region: Area5 | Item: Tea | Sold: 15"), "{text}");
}

#[test]
fn one_bad_byte_spoils_only_itself() {
    let bytes = ["Zoë paid 5 €".as_bytes(), b"\xff", " in 東京".as_bytes()].concat();
    assert_eq!(extracted("a.txt", bytes), "Zoë paid 5 €\u{fffd} in 東京");
    for (encoding, text) in [
        (encoding_rs::SHIFT_JIS, "これは日本語の文書です。会議は明日の午後に始まります。"),
        (encoding_rs::ISO_2022_JP, "これは日本語の文書です。"),
        (encoding_rs::WINDOWS_1252, "Tea costs £3.50, and a café latte £4."),
        (encoding_rs::WINDOWS_1250, "Łódź to duże miasto. Spotkanie zacznie się jutro po południu."),
        (encoding_rs::GBK, "这是一个中文文件。会议将在明天下午开始。"),
        (encoding_rs::WINDOWS_1251, "Это русский документ. Встреча начнётся завтра."),
    ] {
        assert_eq!(extracted("a.txt", encoding.encode(text).0), text);
    }
    assert_eq!(extracted("a.html", b"<meta charset=iso-8859-15><p>5 \xa4"), "5 €");
    assert_eq!(extracted("a.html", "<meta charset=iso-8859-15><p>5 €"), "5 €");
}

#[test]
fn deleted_tracked_changes_stay_out() {
    let run = |tag: &str, text: &str| format!("<w:{tag}><w:r><w:t>{text}</w:t></w:r></w:{tag}>");
    let runs = [run("ins", "kept"), run("del", "cut"), run("moveFrom", "cut")].concat();
    assert_eq!(extracted("a.docx", zip(word(&format!("<w:p>{runs}</w:p>")))), "kept");
    let header =
        format!("<w:hdr><w:p>{}</w:p></w:hdr>", [run("ins", "R&amp;D"), run("moveFrom", "cut")].concat());
    let parts = [word(&paragraph("kept")), vec![("word/header1.xml".into(), header)]].concat();
    assert_eq!(extracted("a.docx", zip(parts)), "kept\n\n# Headers and footers\n\nR&D");
    let changes = "<text:tracked-changes><text:changed-region><text:deletion><text:p>cut</text:p></text:deletion>\
                   </text:changed-region></text:tracked-changes><text:p>kept</text:p>";
    assert_eq!(extracted("a.odt", zip(open_document("text", changes))), "kept");
    assert_eq!(
        extracted("a.rtf", r"{\rtf1 ke{\deleted cut \'e9\u233?{\b cut}}p\deleted cut\deleted0 t\par}"),
        "kept"
    );
    assert_eq!(extracted("a.html", "<p>ke<del>cut</del><script>cut</script><ins>pt</ins>"), "kept");
}

#[test]
fn headings_survive_and_nothing_else_becomes_one() {
    let heading = r#"<w:p><w:pPr><w:outlineLvl w:val="1"/></w:pPr><w:r><w:t>Leave</w:t></w:r></w:p>"#;
    let body = [heading, &paragraph("# of days"), &paragraph("&lt;!-- page: 9 --&gt;")].concat();
    assert_eq!(extracted("a.docx", zip(word(&body))), "## Leave\n\n\\# of days\n\n\\<!-- page: 9 -->");
    let page =
        "<h2>Leave</h2><p>Ask <b>your</b>\n <a href=x>boss</a>.<ol><li>Plan<ul><li>early</ul><li>Go</ol>";
    assert_eq!(extracted("a.html", page), "## Leave\n\nAsk your boss.\n\n1. Plan\n  - early\n2. Go");
    assert_eq!(extracted("a.py", "# note\nx = '```'\n"), "````\n# note\nx = '```'\n````");
}

#[test]
fn json_gives_a_paragraph_for_each_record() {
    let records = [r#"{"name": "Zo\u00eb", "pay": {"sum": 1.10}, "tags": ["a", "b"]}"#, r#"{"name": null}"#];
    let text = "name: Zoë\npay.sum: 1.10\ntags: a, b\n\nname: null";
    assert_eq!(extracted("a.jsonl", records.join("\r\n")), text);
    assert_eq!(extracted("a.json", format!("[{}]", records.join(","))), text);
    assert!(extracted("a.json", "{\n  // why\n  \"a\": 1,\n}").contains("// why"));
    assert!(extracted("a.json", "[".repeat(5000) + "7" + &"]".repeat(5000)).contains('7'));
}

#[test]
fn pages_and_slides_keep_their_numbers_past_blank_ones() {
    let marked =
        |what: &str| format!("<!-- {what}: 1 -->\n\nThe first one.\n\n<!-- {what}: 3 -->\n\nThe last one.");
    let [first, last] = ["The first one.", "The last one."];
    let pages = [&shown(72, 700, first), "", &shown(72, 700, last)];
    assert_eq!(extracted("a.pdf", pdf(&pages, "", "")).replace("## ", ""), marked("page"));
    let without_blank = |text: String| text.replace("<!-- slide: 2 -->\n\n", "");
    assert_eq!(without_blank(extracted("a.pptx", slides(&[first, "", last]))), marked("slide"));
    let page = |text| format!("<draw:page><draw:rect><text:p>{text}</text:p></draw:rect></draw:page>");
    let body = [page(first), "<draw:page/>".into(), page(last)].concat();
    assert_eq!(without_blank(extracted("a.odp", zip(open_document("presentation", &body)))), marked("slide"));
}

#[test]
fn a_scan_gives_the_text_that_ocr_has_laid_under_it() {
    let lines = (0..6).map(|line| shown(72, 700 - 14 * line, "These words were recognised in the picture."));
    let page = format!("{SCAN}{}", lines.collect::<String>().replace("BT", "BT 3 Tr"));
    assert!(extracted("a.pdf", pdf(&[&page], "", "")).contains("words were recognised"));
}

#[test]
fn a_mail_brings_its_attachments_and_content_outranks_the_name() {
    let csv = encoding_rs::WINDOWS_1252.encode("Item,Price\nTea,3\nCafé,4").0.into_owned();
    let inner = mail("", &[("plan.doc", zip(word(&paragraph("The plan."))))]);
    let outer = mail("", &[("menu.csv", csv), ("id_rsa", "secret".into()), ("old.eml", inner.into())]);
    let head = "# Café\n\nFrom: Ana <ana@example.com>\n\nSee within.";
    let [menu, old, plan] =
        ["menu.csv", "old.eml", "plan.doc"].map(|name| format!("<!-- attachment: {name} -->"));
    let text = [head, &menu, ROWS, &old, head, &plan, "The plan."].join("\n\n");
    for line_end in ["\n", "\r\n", "\r"] {
        assert_eq!(extracted("a.eml", outer.replace('\n', line_end)), text);
    }
}
