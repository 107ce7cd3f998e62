# Writes the section 3 man page of a public header. With -v list=1, it prints the names of the
# header's functions and function-like macros instead.
#
# The header's first sentence is the page's summary, and the rest of that comment its introduction.
# After that, a comment describes the declarations that follow it, up to the next blank line. A
# comment that starts with "Errors of" is a section, in which each indented code starts an entry.
# Names that end in "_" are private, and are left out.

function escape(text,    parts, count, i) {
    count = split(text, parts, /\\/)
    text = parts[1]
    for (i = 2; i <= count; i++)
        text = text "\\e" parts[i]
    gsub(/-/, "\\-", text)
    return "\\&" text
}

# Names of the API become bold, and `quoted` words italic.
function prose(text,    done) {
    text = escape(text)
    while (match(text, /`[^`]+`/)) {
        done = done substr(text, 1, RSTART - 1) "\\fI" substr(text, RSTART + 1, RLENGTH - 2) "\\fP"
        text = substr(text, RSTART + RLENGTH)
    }
    text = done text
    gsub(/(plait|PLAIT)_[A-Za-z0-9_]+/, "\\fB&\\fP", text)
    return text
}

function paragraphs(comment,    lines, count, i, line, codes, result) {
    count = split(comment, lines, "\n")
    for (i = 1; i < count; i++) {
        line = lines[i]
        if (match(line, /^  PLAIT_E[A-Z]+(, PLAIT_E[A-Z]+)*:/)) {
            codes = substr(line, 3, RLENGTH - 3)
            line = substr(line, RLENGTH + 1)
            result = result ".TP\n" prose(codes) "\n"
        }
        sub(/^ +/, "", line)
        result = result (line == "" ? ".PP" : prose(line)) "\n"
    }
    return result
}

function end_group() {
    if (code != "")
        body = body ".PP\n.nf\n" code ".fi\n" (comment == "" ? "" : ".RS 4\n" paragraphs(comment) ".RE\n")
    else if (comment ~ /^Errors of /)
        errors = errors paragraphs(comment)
    else if (summary == "" && comment != "") {
        sub(/[ \n]Include[ \n]<plait\.h>\./, "", comment)
        match(comment, /\.[ \n]+/)
        summary = substr(comment, 1, RSTART - 1)
        gsub(/\n/, " ", summary)
        body = paragraphs(substr(comment, RSTART + RLENGTH))
    } else if (comment != "")
        body = body ".PP\n" paragraphs(comment)
    code = comment = ""
}

function add_code(line) {
    code = code escape(line) "\n"
}

# Notes the name before the first parenthesis. Returns 0 if that is private.
function add_name(line,    name) {
    match(line, /[A-Za-z0-9_]+\(/)
    name = substr(line, RSTART, RLENGTH - 1)
    if (name ~ /_$/)
        return 0
    names[++name_count] = name
    return 1
}

in_comment || /^\/\*/ {
    if (!in_comment)
        end_group()
    in_comment = !sub(/ ?\*\/$/, "")
    sub(/^(\/\*| \*) ?/, "")
    comment = comment $0 "\n"
    next
}

# Of a macro's body, only the rows of a table are shown.
in_macro {
    in_macro = sub(/ *\\$/, "")
    if (/^ +X\(/)
        add_code($0)
    next
}

in_function {
    in_function = !/^}/
    next
}

/^static inline / {
    in_prototype = 1
    is_public = add_name($0)
}

in_prototype {
    if (/^\{/) {
        in_prototype = 0
        in_function = 1
    } else if (is_public) {
        sub(/^(static inline |              )/, "")
        sub(/\)$/, ");")
        add_code($0)
    }
    next
}

/^#define PLAIT_[A-Z_]+\(.*\\$/ {
    in_macro = sub(/ *\\$/, "")
    if (add_name($0))
        add_code($0)
    next
}

/^#include <plait\// && page == "plait" && match($0, /[a-z]+\.h/) {
    see_also = see_also ".BR plait_" substr($0, RSTART, RLENGTH - 2) " (3),\n"
}

/^#(if|else|endif|include|undef)/ || /^PLAIT_(BEGIN|END)_DECLS/ ||
/^#define PLAIT_([A-Z_]*(H$|_DECLS|_\()|API|PRINTF|JOIN)/ {
    if (code == "")
        end_group()
    next
}

/^$/ {
    end_group()
    next
}

{
    if (sub(/^PLAIT_API /, "")) {
        add_name($0)
        continued = !/;$/
    } else if (continued) {
        sub(/^          /, "")
        continued = !/;$/
    }
    sub(/ PLAIT_PRINTF\(.*\)/, "")
    add_code($0)
}

END {
    end_group()
    if (list) {
        for (i = 1; i <= name_count; i++)
            print names[i]
        exit
    }
    header = page == "plait_loop" || page == "plait_plugin" ? "plait/" substr(page, 7) : "plait"
    printf ".TH %s 3 \"\" \"Plait %s\"\n.nh\n.ad l\n.SH NAME\n%s", page, version, page
    for (i = 1; i <= name_count; i++)
        if (names[i] != page)
            printf ", %s", names[i]
    printf " \\- %s\n.SH SYNOPSIS\n.B #include <%s.h>\n", summary, header
    printf ".SH DESCRIPTION\n%s", body
    if (errors != "")
        printf ".SH ERRORS\n%s", errors
    printf ".SH SEE ALSO\n%s", page == "plait" ? see_also : ".BR plait (3),\n"
    printf ".BR plait (1),\n.BR plait.conf (5)\n"
}
