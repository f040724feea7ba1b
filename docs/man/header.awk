# Turns a public header into a page: each declaration, and under it the comment that was above it.

function end_declaration() {
	if (!is_declaring)
		return
	print ".EE\n.nh"
	if (comment)
		print ".RS\n" comment ".RE"
	is_declaring = comment = ""
}

BEGIN {
	begin_page(library, 3, summary)
	print ".SH SYNOPSIS\n.B #include <profkeep/" header ">\n.SH DESCRIPTION"
}

/^#ifndef/ {
	printf "%s.SH INTERFACE\n", comment
	comment = ""
	getline
	next
}

/^#(include|if|endif|pragma)/ || /^extern "C"/ || /^}$/ { next }

/^\/\*/ || is_commenting {
	end_declaration()
	is_commenting = $0 !~ /\*\/$/
	if ($0 == " *")
		comment = comment ".PP\n"
	sub(/ *\*\/$/, "")
	sub(/^(\/\*| \*) */, "")
	if ($0 != "")
		comment = comment escape($0) "\n"
	next
}

/^$/ {
	end_declaration()
	next
}

{
	if (!is_declaring)
		print ".PP\n.EX"
	is_declaring = 1
	if (/^\t\t/)
		sub(/^[\t ]+/, "\t\t")
	gsub(/\t/, "    ")
	print escape($0)
	# In a header, a comment above a function is about that one alone.
	if (/\);$/)
		end_declaration()
}

END {
	end_declaration()
	print ".SH SEE ALSO\n.BR profkeep (1)"
}
