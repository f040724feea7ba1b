# Turns `profkeep --help`, followed by `profkeep COMMAND --help` if `command` is set, into a page.

function heading(title) {
	if (section ~ /^EXAMPLE/)
		print ".EE\n.nh"
	section = title
	if (title)
		print ".SH " title
	if (title ~ /^EXAMPLE/)
		print ".EX"
}

# "  TERM  text": options are bold, and the names of their values are italic.
function item(line,    gap, count, words, i) {
	sub(/^ +/, "", line)
	gap = match(line, /  +/) ? RSTART : length(line) + 1
	count = split(substr(line, 1, gap - 1), words, " ")
	print ".TP"
	for (i = 1; i <= count; i++)
		printf "\\f%s%s\\fR%s", words[i] ~ /^[A-Z]/ ? "I" : "B", escape(words[i]),
			i < count ? " " : "\n"
	if (RSTART)
		print escape(substr(line, gap + RLENGTH))
}

/^Usage: / { texts++ }

texts == 1 && /^  [a-z]+  / {
	names[++name_count] = $1
	summaries[$1] = $0
	sub(/^ +[a-z]+ +/, "", summaries[$1])
	if (!command) {
		if (section != "COMMANDS")
			heading("COMMANDS")
		print ".TP\n.BR profkeep\\-" $1 " (1)\n" escape(summaries[$1])
	}
	next
}

texts == 1 && command { next }

/^Usage: / {
	begin_page(command ? "profkeep-" command : "profkeep", 1, command ? summaries[command] : summary)
	heading("SYNOPSIS")
	print ".B " escape(substr($0, 8))
	next
}

/^$/ {
	is_new_paragraph = 1
	next
}

/^[A-Z][a-z ]*:$/ {
	heading(toupper(substr($0, 1, length($0) - 1)))
	next
}

section == "SYNOPSIS" && /^ / { sub(/^ +/, ""); print ".br\n.B " escape($0); next }
section ~ /^EXAMPLE/ && /^  / { print escape(substr($0, 3)); next }
/^ +-/ || /^  [^ ]+  / { item($0); is_new_paragraph = 0; next }

{
	if (section == "SYNOPSIS" || section ~ /^EXAMPLE/)
		heading(section == "SYNOPSIS" ? "DESCRIPTION" : "NOTES")
	else if (is_new_paragraph)
		print ".PP"
	is_new_paragraph = 0
	sub(/^ +/, "")
	print escape($0)
}

END {
	if (texts != (command ? 2 : 1)) {
		print "the help of profkeep " command " has no line of usage" > "/dev/stderr"
		exit 1
	}
	heading("SEE ALSO")
	print command ? ".BR profkeep (1)" : ".BR libprofkeep (3),\n.BR libprofkeep\\-jit (3)"
	print ".PP\nThe guides in\n.IR share/doc/profkeep ,\nunder the prefix of the installation."
}
