# Rscript run_mice.R FOLDER DRAWS default|cart [NOMINAL COLUMN...]
# Imputes FOLDER/table.csv, writes FOLDER/imputed.csv, and prints mice's seconds.
suppressMessages(library(mice))
arguments <- commandArgs(trailingOnly = TRUE)
answers <- read.csv(file.path(arguments[1], "table.csv"), stringsAsFactors = TRUE, na.strings = "")
nominal <- arguments[-(1:3)]
answers[nominal] <- lapply(answers[nominal], factor)
method <- if (arguments[3] == "cart") "cart"

seconds <- system.time(
  imputed <- mice(answers, as.integer(arguments[2]), method, printFlag = FALSE, seed = 1),
  gcFirst = FALSE
)[["user.self"]]
write.csv(complete(imputed, "long"), file.path(arguments[1], "imputed.csv"), row.names = FALSE)
cat(seconds)
