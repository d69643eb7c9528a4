# Writes the files beside it: Rscript make.R
ids <- paste0("PT-", c(11, 25, 32, 47, 53, 68))
rna <- matrix(1:24 + 0.5, 4, dimnames = list(c("TP53", "EGFR", "MYC", "KRAS"), ids))
counts <- matrix(c(NA, 2:24), 4, dimnames = list(gene = rownames(rna), sample = ids))
clinic <- data.frame(row = 6:1 + 0.25, sex = factor(c("F", "M", NA, "M", "F", "M")),
                     visits = c(1L, 1L, NA, 2L, 2L, 1L), row.names = rev(ids))
tidy <- data.frame(weight = 1:6 + 0.5, mrn = ids)[6:1, ]
saveRDS(rna, "matrix.rds")
saveRDS(list(rna = rna, counts = counts, clinic = clinic, tidy = tidy), "list.rds")
views <- list(unname(t(rna)), unname(t(rna)) * 2)
version <- 2
save(views, version, file = "workspace.rda")
