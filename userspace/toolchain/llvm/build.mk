# A module's id covers megabytes of metadata, which MD5 would take milliseconds over.
USER_PACKAGES += libxxhash
