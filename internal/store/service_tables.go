package store

const serviceTables = ``
