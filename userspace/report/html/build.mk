# assets.c embeds these files with .incbin, which the compiler's lists of dependencies leave out.

HTML_ASSETS := userspace/report/html/assets
$(foreach kind,$(BUILD) $(BUILD)/asan $(BUILD)/fuzz,$(kind)/$(HTML_ASSETS).o): \
	$(wildcard $(HTML_ASSETS)/*.css $(HTML_ASSETS)/*.js)
