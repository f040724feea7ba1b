# What the generators of man pages share.

# Makes text literal, so that an option or an example can be copied from the page.
function escape(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	gsub(/"/, "\\(dq", text)
	gsub(/`/, "\\(ga", text)
	gsub(/~/, "\\(ti", text)
	gsub(/\^/, "\\(ha", text)
	return text ~ /^\./ ? "\\&" text : text
}

function begin_page(name, section, summary) {
	# groff 1.24 goes back to these two settings at each paragraph.
	print ".nr HY 0\n.ds AD l"
	printf ".TH %s %d \"%s\" \"profkeep %s\" \"profkeep manual\"\n", toupper(name), section, date,
		version
	print ".nh\n.ad l\n.SH NAME\n" name " \\- " escape(summary)
}
